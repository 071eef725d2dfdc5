<?xml version="1.0"?>
<launch>
  <!-- An argument left empty takes its value from the settings file, or else its default. -->
  <arg name="calibration_file" default="" doc="The calibration to validate; CameraInfo and tf if empty"/>
  <arg name="intrinsics_file" default="" doc="The camera, where the calibration file has none"/>
  <arg name="image_topic" default="" doc="The camera topic"/>
  <arg name="cloud_topic" default="" doc="The LiDAR topic"/>
  <arg name="odometry_topic" default="" doc="An Odometry topic, tf, or none"/>
  <arg name="sync_mode" default="" doc="approximate, latest or latest_pair"/>
  <arg name="backend" default="" doc="auto, cupy or numpy"/>
  <arg name="settings_file" default="$(find lcc_validator)/config/settings.yaml" doc="Any of the node's parameters, or a dump of its tuning"/>
  <arg name="gui" default="$(eval bool(optenv('DISPLAY') or optenv('WAYLAND_DISPLAY')))" doc="Open a viewer and rqt_reconfigure"/>
  <arg name="python" default="$(optenv LCC_PYTHON)" doc="The Python of a virtual environment, for CuPy"/>

  <node name="validator_node" pkg="lcc_validator" type="validator_node" output="screen" required="true"
        clear_params="true" launch-prefix="$(arg python)">
    <!-- The node reads it, since rosparam cannot load what dynparam or rqt_reconfigure has saved. -->
    <param name="settings_text" type="str" textfile="$(arg settings_file)"/>
    <!-- roslaunch starts nodes in ~/.ros, but people type paths from where they stand. -->
    <env name="LCC_WORKING_DIRECTORY" value="$(optenv PWD)"/>
    <param name="calibration_file" type="str" value="$(arg calibration_file)" if="$(eval calibration_file != '')"/>
    <param name="intrinsics_file" type="str" value="$(arg intrinsics_file)" if="$(eval intrinsics_file != '')"/>
    <param name="image_topic" value="$(arg image_topic)" if="$(eval image_topic != '')"/>
    <param name="cloud_topic" value="$(arg cloud_topic)" if="$(eval cloud_topic != '')"/>
    <param name="odometry_topic" type="str" value="$(arg odometry_topic)" if="$(eval odometry_topic != '')"/>
    <param name="sync_mode" value="$(arg sync_mode)" if="$(eval sync_mode != '')"/>
    <param name="backend" value="$(arg backend)" if="$(eval backend != '')"/>
  </node>

  <group if="$(arg gui)">
    <node name="validator_viewer" pkg="lcc_validator" type="viewer"/>
    <node name="validator_tuning" pkg="lcc_validator" type="tuning_panel" output="screen"/>
  </group>
</launch>
