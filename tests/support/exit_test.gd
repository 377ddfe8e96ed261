extends SceneTree
## The base of the scripts in [code]tests/exits[/code]. They override [method leave_work].


# The work is a function of its own, so that a script error in it cannot keep the engine running.
func _initialize():
	var backends = []
	for argument in OS.get_cmdline_user_args():
		if argument.begins_with("--backends="):
			for backend in argument.get_slice("=", 1).split(",", false):
				backends.append(
					ClassDB.class_get_integer_constant("ComputeServer", "BACKEND_" + backend)
				)
	await leave_work(backends)
	print("EXIT TEST DONE")
	quit()


func leave_work(_backends):
	pass
