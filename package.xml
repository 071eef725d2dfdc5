<?xml version="1.0"?>
<package format="3">
  <name>lcc_validator</name>
  <version>0.5.0</version>
  <description>Tells whether a LiDAR-camera calibration is right.</description>
  <maintainer email="maintainers@lcc-validator.example">The lcc_validator developers</maintainer>
  <license>MIT</license>

  <buildtool_depend>catkin</buildtool_depend>
  <buildtool_depend>python3-setuptools</buildtool_depend>
  <depend>dynamic_reconfigure</depend>

  <exec_depend>cv_bridge</exec_depend>
  <exec_depend>diagnostic_msgs</exec_depend>
  <exec_depend>message_filters</exec_depend>
  <exec_depend>rosbag</exec_depend>
  <exec_depend>roslaunch</exec_depend>
  <exec_depend>rospy</exec_depend>
  <exec_depend>sensor_msgs</exec_depend>
  <exec_depend>std_msgs</exec_depend>
  <exec_depend>std_srvs</exec_depend>
  <exec_depend>python3-jinja2</exec_depend>
  <exec_depend>python3-numpy</exec_depend>
  <exec_depend>python3-opencv</exec_depend>
  <exec_depend>python3-scipy</exec_depend>
  <exec_depend>python3-tqdm</exec_depend>
  <exec_depend>python3-yaml</exec_depend>

  <test_depend>nav_msgs</test_depend>
  <test_depend>tf2_msgs</test_depend>
  <test_depend>python3-jsonschema</test_depend>
</package>
