#!/usr/bin/env bash
# Install aquila_slam on a robot. Clone it into WORKSPACE/src, source ROS, and run this in WORKSPACE.
set -eo pipefail
package=$(cd "$(dirname "$0")/.." && pwd)
environment=$PWD/.aquila_slam

if ! python3 -c "import rclpy" 2>/dev/null; then
  echo "Source ROS first, as in: source /opt/ros/jazzy/setup.bash" >&2
  exit 1
fi
if [[ $package == "$PWD" || $package != "$PWD"/* ]]; then
  echo "Run this in the workspace that holds $package." >&2
  exit 1
fi

# ROS's message libraries are built against the system's NumPy, so that one stays.
numpy=$(python3 -c "import numpy; print(numpy.__version__)")
python3 -m venv --system-site-packages "$environment"
source "$environment/bin/activate"
pip install --quiet "numpy==$numpy" "setuptools<80" "$package"
pip uninstall --quiet --yes aquila-slam  # only its dependencies were wanted: colcon installs the package

python3 -m colcon build --packages-select aquila_slam
printf 'source %q\n' "$environment/bin/activate" "$PWD/install/setup.bash" > aquila_slam.bash
source aquila_slam.bash
aquila-slam compile
echo "Done. In each new terminal: source $PWD/aquila_slam.bash"
