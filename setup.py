from pathlib import Path

from setuptools import find_packages, setup

CLUSTER = ["distributed>=2027.1"]
TRAIN = ["onnx>=1.24", "torch>=2.16"]


def files_in(folder):
    return [str(file) for file in sorted(Path(folder).glob("*")) if file.is_file()]


setup(
    name="aquila-slam",
    version="0.2.0",
    description="LiDAR and radar SLAM for places where things move",
    license="Apache-2.0",
    python_requires=">=3.12",
    package_dir={"": "src"},
    packages=find_packages("src"),
    package_data={"aquila_slam": ["py.typed", "*/*.onnx", "*/*.json", "*/*.yaml", "*/*.md", "*/*.html"]},
    data_files=[
        ("share/ament_index/resource_index/packages", ["resource/aquila_slam"]),
        ("share/aquila_slam", ["package.xml"]),
        *((f"share/aquila_slam/{folder}", files_in(folder)) for folder in ("launch", "config", "rviz")),
        ("lib/aquila_slam", files_in("scripts/nodes")),
    ],
    install_requires=[
        "gtsam>=4.3",
        "jinja2>=3.1.6",
        "lz4>=4.4.5",
        "mcap>=1.7",
        "numba>=0.68.1",
        "numpy>=1.26",  # ROS 2 Jazzy's message libraries are built against this one
        "onnxruntime>=1.32",
        "pillow>=13.1",
        "plotly>=7.3",
        "pydantic>=2.14.4",
        "pymap3d>=3.2",
        "pypcd4>=1.5.1",
        "pyyaml>=6.0.5",
        "rich>=15",
        "rosbags>=0.11.11",
        "scipy>=1.17.1",  # the last that works with that NumPy
        "typer>=0.37.1",
        "velodyne-decoder>=3.1",
    ],
    extras_require={
        "cluster": CLUSTER,
        "view": ["open3d>=0.20"],
        "train": TRAIN,
        "dev": [
            *CLUSTER,
            *TRAIN,
            "cantools>=45.1",
            "evo>=1.38.1",
            "hypothesis>=6.179",
            "import-linter>=2.18",
            "mypy>=2.5",
            "playwright>=1.66.1",
            "pytest>=9.2",
            "pytest-xdist>=3.9",
            "ruff>=0.17.8",
            "stonesoup>=1.9.1",
            "types-PyYAML",
        ],
    },
    entry_points={"console_scripts": ["aquila-slam = aquila_slam.cli:main"]},
)
