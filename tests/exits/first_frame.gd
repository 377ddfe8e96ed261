extends "res://support/exit_test.gd"
## Uses each backend and quits before any frame has run.


func leave_work(backends):
	var shader = load("res://shaders/double.glsl")
	for backend in backends:
		var out = ComputeServer.run(shader, {data = [1]}, null, backend).wait()
		# A release export leaves out assert().
		if out.data[0] != 2.0:
			push_error("1 doubled is %s" % out.data[0])
		ComputeServer.run(shader, {data = [1]}, null, backend)
