# Shared by demo and test: finds or installs ROS 1 and builds the package. Source it.
set -eo pipefail

ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
CACHE=${LCC_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/lcc_validator}
# One workspace for each checkout, outside it.
WORKSPACE=$CACHE/workspace-$(echo "$ROOT" | cksum | cut -d' ' -f1)
mkdir -p "$CACHE"
# Without bytecode each start of `lcc` takes twice as long. This keeps it out of the checkout.
unset PYTHONDONTWRITEBYTECODE
export PYTHONPYCACHEPREFIX=$CACHE/bytecode

apt_install() {
    local missing=() package sudo=()
    for package in "$@"; do
        dpkg-query -W -f '${Status}' "$package" 2>/dev/null | grep -q 'ok installed' || missing+=("$package")
    done
    [ ${#missing[@]} -gt 0 ] || return 0
    echo "Installing ${missing[*]}"
    [ "$(id -u)" = 0 ] || sudo=(sudo)
    "${sudo[@]}" apt-get update -qq
    "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends "${missing[@]}" >/dev/null
}

install_ros() {
    local common=(g++ make cmake git python3-{venv,setuptools,numpy,scipy,opencv,yaml,tqdm})
    if [ -f /opt/ros/noetic/setup.bash ]; then
        apt_install "${common[@]}" \
            ros-noetic-{rosbag,rosbash,roslaunch,dynamic-reconfigure,cv-bridge,message-filters} \
            ros-noetic-{std-srvs,diagnostic-msgs,nav-msgs,tf2-msgs}
        source /opt/ros/noetic/setup.bash --
    else
        apt_install "${common[@]}" catkin ros-core rosbash rospack-tools ros-message-runtime \
            libdynamic-reconfigure-config-init-mutex-dev \
            python3-{rospy,roslaunch,rosbag,roslz4,dynamic-reconfigure,cv-bridge,message-filters} \
            python3-{std-msgs,std-srvs,sensor-msgs,diagnostic-msgs,nav-msgs,tf2-msgs}
    fi
    # ROS's own programs ask for python3, and must get the system's.
    export PATH=/usr/bin:$PATH
    "$ROOT/scripts/make_venv" "$CACHE/ros"
}

# Runs catkin_make with these arguments, showing its output only if it fails.
build() {
    mkdir -p "$WORKSPACE/src"
    ln -sfn "$ROOT" "$WORKSPACE/src/lcc_validator"
    catkin_make -C "$WORKSPACE" -DPYTHON_EXECUTABLE=/usr/bin/python3 "$@" >"$WORKSPACE/build.log" 2>&1 ||
        { cat "$WORKSPACE/build.log"; return 1; }
    source "$WORKSPACE/devel/setup.bash" --
}
