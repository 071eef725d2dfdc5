%YAML:1.0
---
# An example to copy and fill in; the numbers are made up. `lcc convert` writes this file from other tools' results.

# plumb_bob (the default), rational_polynomial, or equidistant for a fisheye.
distortion_model: plumb_bob

# Optional, but with them an image of another size is always refused instead of misprojected.
image_width: 1280
image_height: 720

# The camera matrix, in pixels: fx skew cx, 0 fy cy, 0 0 1.
K_0: !!opencv-matrix
   rows: 3
   cols: 3
   dt: d
   data: [820.0,   0.0, 642.5,
            0.0, 820.0, 357.0,
            0.0,   0.0,   1.0]

# Distortion. plumb_bob: k1 k2 p1 p2 k3. rational_polynomial: those, then k4 k5 k6. equidistant: k1 k2 k3 k4.
C_0: !!opencv-matrix
   rows: 5
   cols: 1
   dt: d
   data: [-0.12, 0.05, 0.0004, -0.0002, 0.0]

# From the LiDAR's frame to the camera's optical frame (x right, y down, z forward), in metres:
# p_camera = E_0 * p_lidar. This camera looks along the LiDAR's x axis, from 10 cm ahead of it and 20 cm below.
E_0: !!opencv-matrix
   rows: 4
   cols: 4
   dt: d
   data: [0.0, -1.0,  0.0,  0.0,
          0.0,  0.0, -1.0, -0.2,
          1.0,  0.0,  0.0, -0.1,
          0.0,  0.0,  0.0,  1.0]
