"""The ROS 1 front end: the only code that imports rospy."""
