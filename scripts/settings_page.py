"""Print docs/settings.md from the schema: `make docs/settings.md` saves it."""

from aquila_slam import Settings

print("""\
# Settings

    aquila-slam run INPUT -o OUT --config robot.yaml --set robot_height=0.8
    ros2 launch aquila_slam slam.launch.py params_file:=robot.yaml

One file serves both. It holds a `key: value` on each line, or is a ROS parameter file such as
[config/vlp16_esr.yaml](../config/vlp16_esr.yaml). `--set` overrides the file. Named options and launch
arguments override both. An unknown key, a key given twice or an impossible value stops the run.

Lengths are in metres, times in seconds and angles in radians. `make docs/settings.md` writes this page from
the schema.

| Key | Default | Meaning |
|---|---|---|""")
for name, field in Settings.model_fields.items():
    default = "" if field.default is None else str(field.default).lower()
    print(f"| `{name}` | {default} | {field.description} |")
