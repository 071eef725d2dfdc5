<?xml version="1.0"?>
<launch>
  <!-- One validator for each camera on one LiDAR, in the camera's namespace. In the patterns, {} is a camera's name. -->
  <arg name="cameras" doc="Names with spaces between, such as 'front left right'"/>
  <arg name="cloud_topic" doc="The LiDAR topic, from the root"/>
  <arg name="image_topics" default="/{}/image_raw" doc="Pattern of the camera topics"/>
  <arg name="calibration_files" default="" doc="Pattern of the calibrations, such as calib/{}.yaml, or one URDF; CameraInfo and tf if empty"/>
  <arg name="settings_file" default="$(find lcc_validator)/config/settings.yaml"/>
  <arg name="python" default="$(optenv LCC_PYTHON)"/>
  <arg name="gui" default="false"/>
  <arg name="rig_node" default="true" doc="Gather the cameras into one verdict"/>

  <node name="rig_node" pkg="lcc_validator" type="rig_node" output="screen" launch-prefix="$(arg python)" if="$(arg rig_node)">
    <remap from="diagnostics" to="/diagnostics"/>
    <param name="cameras" type="str" value="$(arg cameras)"/>
    <param name="image_topics" type="str" value="$(arg image_topics)"/>
    <param name="cloud_topic" type="str" value="$(arg cloud_topic)"/>
  </node>

  <group ns="$(eval str(cameras).split()[0])">
    <remap from="diagnostics" to="/diagnostics"/>
    <include file="$(find lcc_validator)/launch/validator.launch">
      <arg name="image_topic" value="$(eval image_topics.replace('{}', str(cameras).split()[0]))"/>
      <arg name="calibration_file" value="$(eval calibration_files.replace('{}', str(cameras).split()[0]))"/>
      <arg name="cloud_topic" value="$(arg cloud_topic)"/>
      <arg name="settings_file" value="$(arg settings_file)"/>
      <arg name="python" value="$(arg python)"/>
      <arg name="gui" value="$(arg gui)"/>
    </include>
  </group>

  <!-- A launch file has no loop, so it includes itself for the remaining names. -->
  <include file="$(find lcc_validator)/launch/cameras.launch" if="$(eval str(cameras).split()[1:] != [])">
    <arg name="cameras" value="$(eval ' '.join(str(cameras).split()[1:]))"/>
    <arg name="rig_node" value="false"/>
    <arg name="cloud_topic" value="$(arg cloud_topic)"/>
    <arg name="image_topics" value="$(arg image_topics)"/>
    <arg name="calibration_files" value="$(arg calibration_files)"/>
    <arg name="settings_file" value="$(arg settings_file)"/>
    <arg name="python" value="$(arg python)"/>
    <arg name="gui" value="$(arg gui)"/>
  </include>
</launch>
