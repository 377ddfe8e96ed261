extends Node
## Starts the runner, or an exit test, in an exported game, which ignores [code]--script[/code].

const OPTION := "--main-loop-script="


func _ready() -> void:
	for argument: String in OS.get_cmdline_user_args():
		if argument.begins_with(OPTION):
			get_tree().set_script(load(argument.trim_prefix(OPTION)))
			# The root takes no children while it readies this one.
			get_tree().call_deferred("_initialize")
	queue_free()
