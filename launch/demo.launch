<?xml version="1.0"?>
<launch>
  <!-- Plays a bag in a loop and shows the overlay. Every argument of validator.launch applies. -->
  <arg name="bag" doc="Full path of the bag"/>
  <arg name="save" default="" doc="Full path of a picture: save one overlay there and stop"/>

  <include file="$(find lcc_validator)/launch/validator.launch" pass_all_args="true"/>
  <node name="player" ns="/" pkg="rosbag" type="play" args="--quiet --loop &quot;$(arg bag)&quot;" required="true"/>
  <node name="overlay_saver" pkg="lcc_validator" type="viewer" required="true" output="screen" if="$(eval save != '')">
    <param name="save" type="str" value="$(arg save)"/>
  </node>
</launch>
