cmake_minimum_required(VERSION 3.0.2)
project(lcc_validator)

find_package(catkin REQUIRED COMPONENTS dynamic_reconfigure)

catkin_python_setup()

generate_dynamic_reconfigure_options(cfg/Validator.cfg)
add_custom_command(
  OUTPUT ${CATKIN_DEVEL_PREFIX}/${CATKIN_PACKAGE_INCLUDE_DESTINATION}/ValidatorConfig.h
  APPEND DEPENDS ${PROJECT_SOURCE_DIR}/src/lcc_validator/settings.py)

catkin_package(CATKIN_DEPENDS dynamic_reconfigure)

catkin_install_python(
  PROGRAMS scripts/bag_judge scripts/lcc scripts/rig_node scripts/validate_bag scripts/validator_node scripts/viewer
  DESTINATION ${CATKIN_PACKAGE_BIN_DESTINATION})
install(PROGRAMS scripts/tuning_panel DESTINATION ${CATKIN_PACKAGE_BIN_DESTINATION})
install(DIRECTORY config launch DESTINATION ${CATKIN_PACKAGE_SHARE_DESTINATION})

if(CATKIN_ENABLE_TESTING)
  set(TEST_PYTHON ${PYTHON_EXECUTABLE} CACHE FILEPATH "A Python that sees ROS, rosbags and test/stacks/ros.txt")
  set(results ${CATKIN_TEST_RESULTS_DIR}/${PROJECT_NAME}/pytest-ros.xml)
  catkin_run_tests_target(pytest ros pytest-ros.xml
    COMMAND "${TEST_PYTHON} -m pytest -m ros --junit-xml=${results}"
    DEPENDENCIES ${PROJECT_NAME}_gencfg
    WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
endif()
