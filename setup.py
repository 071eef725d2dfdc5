"""What catkin and pip both need. pip's dependencies are in pyproject.toml, and ROS's in package.xml."""

import runpy

from setuptools import find_packages, setup

setup(
    name="lcc_validator",
    version=runpy.run_path("src/lcc_validator/__init__.py")["__version__"],
    packages=find_packages("src"),
    package_dir={"": "src"},
    package_data={"": ["py.typed", "*.cu", "*.json", "templates/*"]},
)
