@tool
extends EditorPlugin
## Starts the runner in the editor. With [code]--script[/code] the editor would get a second
## SceneTree, and work badly.


func _ready() -> void:
	if "--configuration=editor" in OS.get_cmdline_user_args():
		# The editor is whole once its first scan is over.
		await EditorInterface.get_resource_filesystem().sources_changed
		await get_tree().process_frame
		get_tree().set_script(load("res://runner/run.gd"))
		get_tree().call("_initialize")
