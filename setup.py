from pathlib import Path

from setuptools import find_packages, setup


def files_in(folder):
    return [str(file) for file in sorted(Path(folder).glob("*")) if file.is_file()]


setup(
    name="aquila-slam",
    version="0.2.0",
    description="LiDAR and radar SLAM for places where things move",
    license="Apache-2.0",
    python_requires=">=3.11",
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
        "gtsam>=4.2",
        "jinja2>=3.1",
        "mcap>=1.2",
        "numba>=0.60",
        "numpy>=1.26",
        "onnxruntime>=1.18",
        "pillow>=10",
        "plotly>=6",
        "pydantic>=2.7",
        "pypcd4>=1.2",
        "pyyaml>=6",
        "rich>=13",
        "rosbags>=0.11",
        "scipy>=1.11",
        "typer>=0.19",
        "velodyne-decoder>=3.1",
    ],
    extras_require={
        "cluster": ["distributed>=2024.8"],
        "view": ["open3d>=0.19"],
        "train": ["onnx>=1.16", "torch>=2.9"],
        "dev": [
            "cantools",
            "distributed",
            "evo",
            "hypothesis",
            "import-linter",
            "mypy",
            "onnx",
            "playwright",
            "pytest",
            "pytest-xdist",
            "ruff",
            "stonesoup",
            "torch==2.13.0",
            "types-PyYAML",
        ],
    },
    entry_points={"console_scripts": ["aquila-slam = aquila_slam.cli:main"]},
)
