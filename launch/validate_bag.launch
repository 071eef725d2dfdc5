<?xml version="1.0"?>
<launch>
  <!-- Plays a bag once, logs its verdict and ends. Every argument of validator.launch applies. -->
  <arg name="bag" doc="Full path of the bag"/>
  <arg name="rate" default="1" doc="Speed of playback"/>
  <arg name="result" default="" doc="Full path for the result JSON"/>
  <arg name="gui" default="false"/>

  <include file="$(find lcc_validator)/launch/validator.launch" pass_all_args="true"/>
  <node name="bag_judge" pkg="lcc_validator" type="bag_judge" required="true" output="screen">
    <param name="bag" type="str" value="$(arg bag)"/>
    <param name="rate" type="double" value="$(arg rate)"/>
    <param name="result" type="str" value="$(arg result)"/>
  </node>
</launch>
