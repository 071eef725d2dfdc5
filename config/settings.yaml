# Parameters of validator_node, each at its default. Remove the # before one to change it.

## Start-up
#calibration_file: ""  # The calibration in any known format; CameraInfo and tf if empty
#intrinsics_file: ""  # The camera, where the calibration file or tf needs one
#camera: ""  # Which camera, where a file holds several
#image_topic: "/camera/image_raw"  # The camera topic
#cloud_topic: "/cloudpoints"  # The LiDAR topic
#camera_info_topic: ""  # The CameraInfo topic; the one beside image_topic if empty
#odometry_topic: ""  # The motion for the monitor: an Odometry topic, tf, or none. If empty, the only Odometry topic, else tf
#fused_topic: "validator/fused_image"  # Where the overlay is published
#info_topic: "validator/validation_info"  # Where the cues are published
#colored_cloud_topic: "validator/colored_cloud"  # Where the coloured cloud is published
#verdict_topic: "validator/verdict"  # Where the verdict is published
#save_directory: ""  # Where save_calibration writes; beside calibration_file if empty

## Display
#point_size: 3  # Dot size in px (1 to 16)
#scale_points: true  # Let dots grow with images of over 1.5 megapixels
#point_opacity: 1.0  # Below 1 the image shows through the dots (0.0 to 1.0)
#points_shown: "all"  # All points, or only the edges of the LiDAR, coloured by their fit (all, edges)
#show_inset: false  # Magnify the place where the error shows most
#color_by: "depth"  # What the dot colour shows (depth, intensity)
#min_depth: 0.5  # Near end of the colour scale in m (0.1 to 50.0)
#max_depth: 50.0  # Far end of the colour scale in m (1.0 to 500.0)
#max_intensity: 0.0  # Bright end of the intensity colour scale; 0 takes it from each cloud (0.0 to 65535.0)
#show_statistics: true  # Draw the panel of cues, rate and time
#show_edge_overlay: false  # Draw the image edges that the edge overlap uses
#show_depth_colorbar: true  # Draw the colour bar

## Points
#correct_motion: true  # Move points to where they were at the exposure
#filter_by_distance: true  # Drop points outside the range gate
#min_distance: 0.3  # Near end of the range gate in m, from the LiDAR (0.0 to 50.0)
#max_distance: 100.0  # Far end of the range gate in m, from the LiDAR (1.0 to 1000.0)
#remove_hidden_points: false  # Drop points that nearer ones hide from the camera
#enable_downsampling: false  # Thin clouds that have more than max_points
#max_points: 1000000  # Most points kept by downsampling (1000 to 10000000)

## Accumulation
#enable_accumulation: false  # Merge recent clouds, for sparse LiDARs
#accumulation_time_sec: 0.1  # Greatest age of a merged cloud in s (0.01 to 10.0)
#accumulation_frames: 3  # Most clouds merged (1 to 100)
#accumulation_max_points: 200000  # Older clouds are added up to this many points (1000 to 10000000)

## Cues
#enable_metrics: true  # Compute the edge overlap and the grey-depth correlation
#edge_threshold: 50  # Lower Canny level for image edges (10 to 200)
#edge_distance_threshold: 5.0  # A point this near an edge is on it, in px (1.0 to 20.0)
#min_points_for_nmi: 100  # Fewest points in view for the correlation (2 to 100000)
#metrics_compute_interval: 1  # Score every nth overlay and repeat the scores between (1 to 100)

## Pairing
#sync_mode: "approximate"  # approximate: nearest stamps. latest: each message with the newest partner. latest_pair: when both are new (approximate, latest, latest_pair)
#sync_slop: 0.1  # Widest stamp gap in a pair in s (0.0 to 5.0)
#time_offset: 0.0  # Added to image stamps before pairing, in s; unless set, that of the calibration (-100.0 to 100.0)
#latest_pair_time_threshold: 0.5  # Warn when a pair made by arrival is further apart than this, in s (0.01 to 10.0)

## Image
#image_is_rectified: "auto"  # Whether images are already undistorted; auto goes by image_rect in the topic name (auto, true, false)
#image_mask: ""  # A picture of the image size, black where the robot blocks the view

## Monitor
#monitor_mode: "continuous"  # When the node judges the calibration (continuous, periodic, on_request, off)
#monitor_period_sec: 30.0  # Time between verdicts in periodic mode, in s (1.0 to 3600.0)
#window_frames: 20  # Most frames behind a live verdict (5 to 50)
#window_sec: 60.0  # Greatest age of those frames in s (5.0 to 3600.0)
#show_verdict: true  # Draw the six axes on the overlay
#refine_preview_sec: 10.0  # How long the overlay shows the result of the refine service, in s (0.0 to 600.0)

## Verdict
#rotation_tolerance: 0.25  # Least tolerance on roll, pitch and yaw in deg (0.01 to 5.0)
#translation_tolerance: 0.05  # Least tolerance on x, y and z in m (0.002 to 1.0)
#clock_is_exact: "auto"  # Whether the stamps of camera and LiDAR are known to agree, so that the clock is never the cause of an error; auto takes that for KITTI and for frames without stamps (auto, true, false)

## Speed
#backend: "auto"  # Where the arrays are computed (auto, cupy, numpy)
#render_rate_hz: 30.0  # Most overlays a second (1.0 to 240.0)
#projection_cache_ttl_sec: 0.1  # How long a projection is reused for the same cloud and pose, in s (0.0 to 10.0)
#jpeg_quality: 85  # Quality of the compressed overlay topic (1 to 100)
