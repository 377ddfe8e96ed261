extends CoreCase
## Older copies of a buffer, and ping-pong.

var numbers: ComputeBuffer


func make_fibonacci(backend):
	numbers = make_buffer()
	numbers.history = 2
	var kernel = make_kernel("fibonacci", backend, {next = numbers})
	kernel.bind("last", numbers, 1)
	kernel.bind("earlier", numbers, 2)
	numbers.set_data([1, 2])
	return kernel


func at_age(age, backend):
	var copy = make_buffer(numbers.count)
	var kernel = make_kernel("copy", backend, {target = copy})
	kernel.bind("source", numbers, age)
	kernel.dispatch()
	return copy.get_data()


func test_each_dispatch_rotates_and_read_gives_the_newest(backend):
	var kernel = make_fibonacci(backend)
	for expected in [2, 3, 5, 8, 13]:
		kernel.dispatch()
		equal(numbers.read().wait(), uints([expected, 2 * expected]))
	equal(at_age(1, backend), uints([8, 16]))
	equal(at_age(2, backend), uints([5, 10]))
	equal(numbers.get_data(), uints([13, 26]), "reading an older age does not rotate")


func test_skipped_elements_keep_their_last_value(backend):
	var kernel = make_fibonacci(backend)
	for step in 3:
		kernel.dispatch()
	kernel.dispatch(1)
	equal(numbers.get_data(), uints([8, 10]))


func test_what_a_kernel_does_not_write_keeps_its_last_value(backend):
	var bodies = {
		"if (units_previous[i].x > 0) units[i].x = units_previous[i].x - 1;": [0, 7, 3, 8],
		"units[i].x = units_previous[i].x + 1;": [3, 7, 7, 8],
		"units[i / 2 * 2] = units_previous[0] + 1;": [3, 9, 5, 8],
		"units[i] += units_previous[i];": [4, 28, 20, 32],
	}
	for body in bodies:
		var pipeline = make_pipeline(backend)
		var units = child(pipeline, ComputeBuffer.new(), "Units", {history = 2})
		units.set_data([Vector2i(1, 7), Vector2i(5, 8)])
		make_inline(pipeline, ["ivec2 units", "ivec2 units_previous"], body)
		pipeline.run()
		pipeline.run()
		equal(Array(units.read_bytes().wait().to_int32_array()), bodies[body], body)


func test_a_dispatch_that_does_nothing_does_not_rotate(backend):
	var kernel = make_fibonacci(backend)
	kernel.dispatch()
	kernel.dispatch(0)
	expect_error("Fibonacci", "-1")
	refused(kernel.dispatch(-1))
	equal(numbers.get_data(), uints([2, 4]))


func test_write_affects_age_zero_and_the_rest_affect_every_age(backend):
	make_fibonacci(backend).dispatch()
	numbers.write([9])
	numbers.count = 3
	equal(at_age(0, backend), uints([9, 4, 0]))
	equal(at_age(1, backend), uints([1, 2, 0]))
	numbers.clear()
	equal(at_age(2, backend), uints([0, 0, 0]))
	numbers.set_data([7])
	equal(at_age(2, backend), uints([7]))


func test_swap_rotates_by_hand(backend):
	numbers = make_buffer()
	numbers.history = 1
	numbers.set_data([1])
	make_adder(backend, numbers).dispatch()
	numbers.swap()
	equal([at_age(0, backend), at_age(1, backend)], [uints([1]), uints([2])])


func test_history_follows_a_change_of_backend(backend):
	var kernel = make_fibonacci(backend)
	for step in 6:
		kernel.backend = [backend, ComputeServer.BACKEND_FRAME, ComputeServer.BACKEND_BACKGROUND][
			step % 3
		]
		kernel.dispatch()
	equal(numbers.get_data(), uints([21, 42]))


func test_an_age_past_the_history_is_refused(backend):
	var kernel = make_fibonacci(backend)
	numbers.history = 1
	expect_error("Fibonacci", "earlier", "history")
	refused(kernel.dispatch())
	expect_error("Fibonacci", "-1")
	check(kernel.bind("last", numbers, -1) != OK)
	equal(kernel.get("binding_age/last"), 1)
