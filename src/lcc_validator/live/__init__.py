"""All that a running node decides, without ROS."""
