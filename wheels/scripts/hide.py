# Hides the GPUs whose gfx_target_version is in `hidden`. Their numbers are looked up now, since they differ by machine.
import os

nodes, versions = "/sys/class/kfd/kfd/topology/nodes", []
if not any(name + "_VISIBLE_DEVICES" in os.environ for name in ("HIP", "ROCR", "CUDA")) and os.path.isdir(nodes):
    for node in sorted(os.listdir(nodes), key=int):
        try:
            with open(nodes + "/" + node + "/properties") as file:
                values = dict(line.split() for line in file)
        except (OSError, ValueError):
            continue
        if os.access("/dev/dri/renderD" + values.get("drm_render_minor", ""), os.W_OK):
            versions.append(int(values.get("gfx_target_version", 0)))
    visible = [str(number) for number, version in enumerate(versions) if version not in hidden]
    if 0 < len(visible) < len(versions):
        os.environ["HIP_VISIBLE_DEVICES"] = ",".join(visible)
