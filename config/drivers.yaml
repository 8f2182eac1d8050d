# The VLP-16 as it leaves the factory. Set the sensor to a single return.
velodyne_driver_node:
  ros__parameters:
    model: VLP16
    device_ip: 192.168.1.201
    port: 2368
    rpm: 600.0             # must match the sensor's own setting: the driver does not command the motor
    frame_id: velodyne

velodyne_transform_node:
  ros__parameters:
    model: VLP16
    min_range: 0.4
    max_range: 130.0
    organize_cloud: false  # smaller messages
    fixed_frame: ""        # we undo the motion within a sweep ourselves
    target_frame: ""
