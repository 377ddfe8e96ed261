extends "res://support/exit_test.gd"
## Saves a picture and quits at once, with a lambda connected to the server.

var path := "user://last_words_%d.png" % OS.get_process_id()


func leave_work(backends):
	await process_frame
	ComputeServer.printed.connect(func(text): print(text))
	var texture := ComputeTexture.new()
	var stage := ComputeNoise.new()
	root.add_child(texture)
	root.add_child(stage)
	stage.noise = FastNoiseLite.new()
	stage.output = texture
	stage.backend = backends[0]
	stage.run()
	texture.save(path)
	# After the add-on's own handler.
	root.tree_exiting.connect(_look)


func _look():
	if DirAccess.remove_absolute(path) != OK:
		push_error("the picture was not saved")
