"""Install the message packages that have no wheel into this environment of ROS wheels."""

import os
import re
import subprocess
import sys
import sysconfig
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from aquila_slam.inputs.storage import known_types

PACKAGES = {
    "tf2_msgs": ("geometry_msgs", ["TFMessage"]),
    "radar_msgs": ("std_msgs", ["RadarReturn", "RadarScan"]),
    "can_msgs": ("std_msgs", ["Frame"]),
}
CMAKE = """cmake_minimum_required(VERSION 3.20)
project({name})
find_package(ament_cmake REQUIRED)
find_package(rosidl_default_generators REQUIRED)
find_package({needs} REQUIRED)
rosidl_generate_interfaces({name} {files} DEPENDENCIES {needs})
ament_package()
"""
MANIFEST = """<package format="3"><name>{name}</name><version>0.0.0</version><description>-</description>
<maintainer email="maintainers@aquila-slam.example">-</maintainer><license>Apache-2.0</license>
<member_of_group>rosidl_interface_packages</member_of_group></package>
"""


def repair_include_folders():
    """The wheels name those of the machine that built them."""
    for file in Path(sys.prefix).glob("share/*/cmake/*_generator_pyExport.cmake"):
        text = re.sub(r'[^";]*/include/python3[.\d]*', sysconfig.get_path("include"), file.read_text())
        file.write_text(re.sub(r'[^";]*/numpy/_?core/include', np.get_include(), text))


def generate(name):
    needs, messages = PACKAGES[name]
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder)
        (source / "msg").mkdir()
        for message in messages:
            text = known_types().generate_msgdef(f"{name}/msg/{message}", ros_version=2)[0]
            (source / "msg" / f"{message}.msg").write_text(text.partition("===")[0])
        files = " ".join(f"msg/{message}.msg" for message in messages)
        (source / "CMakeLists.txt").write_text(CMAKE.format(name=name, needs=needs, files=files))
        (source / "package.xml").write_text(MANIFEST.format(name=name))
        options = ["-DBUILD_TESTING=OFF", f"-DPython3_EXECUTABLE={sys.executable}"]
        for step in (
            ["-Wno-dev", "-B", "build", f"-DCMAKE_INSTALL_PREFIX={sys.prefix}", *options],
            ["--build", "build", "--target", "install"],
        ):
            subprocess.run(["cmake", *step], cwd=source, check=True, stdout=subprocess.DEVNULL)


if __name__ == "__main__":
    os.environ["AMENT_PREFIX_PATH"] = os.environ["CMAKE_PREFIX_PATH"] = sys.prefix
    repair_include_folders()
    with ThreadPoolExecutor() as pool:
        list(pool.map(generate, PACKAGES))
