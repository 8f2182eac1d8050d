<?xml version="1.0"?>
<package format="3">
  <name>aquila_slam</name>
  <version>0.1.0</version>
  <description>LiDAR and radar SLAM for places where things move</description>
  <maintainer email="maintainers@aquila-slam.example">aquila_slam maintainers</maintainer>
  <license>Apache-2.0</license>

  <exec_depend>python3-numpy</exec_depend>
  <exec_depend>python3-scipy</exec_depend>
  <exec_depend>python3-yaml</exec_depend>

  <test_depend>python3-pytest</test_depend>

  <export>
    <build_type>ament_python</build_type>
  </export>
</package>
