# From the repository's root: docker build -f docker/Dockerfile -t aquila_slam .
FROM ros:jazzy-ros-base

SHELL ["/bin/bash", "-c"]
WORKDIR /workspace
COPY package.xml src/aquila_slam/
RUN apt-get update && rosdep update && rosdep install --from-paths src --ignore-src -y \
    && rm -rf /var/lib/apt/lists/*

# Kernels are compiled for this machine's processor. Elsewhere they compile again at the first start.
ENV NUMBA_CACHE_DIR=/workspace/kernels
COPY . src/aquila_slam/
RUN source /opt/ros/jazzy/setup.bash && src/aquila_slam/scripts/install.sh && chmod -R a+rwX kernels

ENTRYPOINT ["/bin/bash", "-c", "source /workspace/aquila_slam.bash && exec \"$@\"", "--"]
CMD ["ros2", "launch", "aquila_slam", "slam.launch.py"]
