# docker compose -f docker/compose.yaml up robot rviz
# BAG=/path/to/bag docker compose -f docker/compose.yaml up replay rviz
x-common: &common
  image: aquila_slam
  build:
    context: ..
    dockerfile: docker/Dockerfile
  network_mode: host  # for DDS, the LiDAR's packets and the CAN bus
  ipc: host  # for DDS's shared memory
  stop_signal: SIGINT  # which saves the map
  stop_grace_period: 10m
  environment:
    - ROS_DOMAIN_ID

services:
  robot:
    <<: *common
    command: ros2 launch aquila_slam robot.launch.py output_dir:=/maps esr:=${ESR:-false}
    volumes:
      - ${MAPS:-../out}:/maps

  replay:
    <<: *common
    command: ros2 launch aquila_slam replay.launch.py output_dir:=/maps bag:=/bag
    volumes:
      - ${MAPS:-../out}:/maps
      - ${BAG:-../out/bag}:/bag:ro

  rviz:
    <<: *common
    command: rviz2 --display-config install/aquila_slam/share/aquila_slam/rviz/slam.rviz
    environment:
      - ROS_DOMAIN_ID
      - DISPLAY
    volumes:
      - /tmp/.X11-unix:/tmp/.X11-unix:ro
