# A VLP-16 and a Delphi ESR on a wheeled robot. These are the defaults; docs/settings.md has every key.
# The same file serves `ros2 launch ... params_file:=FILE` and `aquila-slam run ... --config FILE`.
/**:
  ros__parameters:
    # The robot
    base_frame: base_link
    robot_height: 1.5          # m. Whatever is higher is free in the grid and left out of the scan.
    min_obstacle_height: 0.12  # m. Whatever is lower can be driven over.

    # The LiDAR
    min_range: 0.5             # m
    max_range: 120.0           # m. A VLP-16 reaches 100.

    # The radar. Its mount comes from tf, unless given here as [x, y, z, yaw] in the LiDAR's frame.
    use_radar: true
    # radar_mount: [0.4, 0.0, -0.5, 0.0]

    # The maps
    voxel_size: 0.1            # m
    grid_resolution: 0.1       # m
    hold_time: 30.0            # s for which someone who has paused stays out of them
