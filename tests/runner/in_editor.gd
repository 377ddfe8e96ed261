@tool
extends EditorPlugin
## Starts the runner in the editor. With [code]--script[/code] the editor would get a second
## SceneTree, and work badly.

const HELP_SECONDS: float = 5.0


func _ready() -> void:
	if "--configuration=editor" in OS.get_cmdline_user_args():
		# The editor is whole once its first scan is over.
		await EditorInterface.get_resource_filesystem().sources_changed
		# After a first start or a crash, a thread of the engine's walks the file list for the scripts'
		# help, and crashes if a scan replaces that list meanwhile. Nothing says when it is done.
		await get_tree().create_timer(HELP_SECONDS).timeout
		get_tree().set_script(load("res://runner/run.gd"))
		get_tree().call("_initialize")
