extends SceneTree
## Uses both backends and quits before any frame has run.


func _initialize():
	var shader = load("res://shaders/double.glsl")
	for backend in [ComputeServer.BACKEND_FRAME, ComputeServer.BACKEND_BACKGROUND]:
		var out = ComputeServer.run(shader, {data = [1]}, null, backend).wait()
		assert(out.data[0] == 2.0)
		ComputeServer.run(shader, {data = [1]}, null, backend)
	print("EXIT TEST DONE")
	quit()
