# Nav2 for a small differential drive. /map has what stays; /aquila_slam/scan adds whoever is passing.
bt_navigator:
  ros__parameters:
    global_frame: map
    robot_base_frame: base_link
    odom_topic: /aquila_slam/odometry
    transform_tolerance: 0.5

planner_server:
  ros__parameters:
    planner_plugins: [GridBased]
    GridBased:
      plugin: nav2_navfn_planner::NavfnPlanner
      allow_unknown: true  # the map is still growing

controller_server:
  ros__parameters:
    controller_frequency: 10.0
    odom_topic: /aquila_slam/odometry
    controller_plugins: [FollowPath]
    FollowPath:
      plugin: nav2_regulated_pure_pursuit_controller::RegulatedPurePursuitController
      desired_linear_vel: 0.5
      transform_tolerance: 0.5

behavior_server:
  ros__parameters:
    local_frame: odom
    global_frame: map
    robot_base_frame: base_link
    transform_tolerance: 0.5

global_costmap:
  global_costmap:
    ros__parameters:
      global_frame: map
      robot_base_frame: base_link
      robot_radius: 0.35  # yours
      transform_tolerance: 0.5
      update_frequency: 1.0
      track_unknown_space: true
      static_layer:
        plugin: nav2_costmap_2d::StaticLayer
        map_topic: /map
        map_subscribe_transient_local: true
      plugins: [static_layer, obstacle_layer, inflation_layer]
      obstacle_layer:
        plugin: nav2_costmap_2d::ObstacleLayer
        observation_sources: scan
        scan:
          topic: /aquila_slam/scan
          data_type: LaserScan
          marking: true
          clearing: true
          inf_is_valid: true
          min_obstacle_height: -100.0  # the scan is already cut by height, and ramps lift the robot
          max_obstacle_height: 100.0
          obstacle_max_range: 8.0
          raytrace_max_range: 10.0
        min_obstacle_height: -100.0
        max_obstacle_height: 100.0
      inflation_layer:
        plugin: nav2_costmap_2d::InflationLayer
        inflation_radius: 0.8
        cost_scaling_factor: 3.0

local_costmap:
  local_costmap:
    ros__parameters:
      global_frame: odom
      robot_base_frame: base_link
      robot_radius: 0.35  # yours
      transform_tolerance: 0.5
      update_frequency: 10.0
      rolling_window: true
      width: 8
      height: 8
      resolution: 0.05
      plugins: [obstacle_layer, inflation_layer]
      obstacle_layer:
        plugin: nav2_costmap_2d::ObstacleLayer
        observation_sources: scan
        scan:
          topic: /aquila_slam/scan
          data_type: LaserScan
          marking: true
          clearing: true
          inf_is_valid: true
          min_obstacle_height: -100.0  # the scan is already cut by height, and ramps lift the robot
          max_obstacle_height: 100.0
          obstacle_max_range: 8.0
          raytrace_max_range: 10.0
        min_obstacle_height: -100.0
        max_obstacle_height: 100.0
      inflation_layer:
        plugin: nav2_costmap_2d::InflationLayer
        inflation_radius: 0.8
        cost_scaling_factor: 3.0
