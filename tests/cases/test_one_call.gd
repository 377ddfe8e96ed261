extends CoreCase
## ComputeServer: run, limits and statistics.


func test_a_count_makes_a_zeroed_output_and_only_writable_ports_return(backend):
	var inputs = {source = [4, 5], target = 3}
	var job = ComputeServer.run(shader("copy"), inputs, 2, backend)
	equal(await job.wait_async(), {target = uints([4, 5, 0])})


func test_results_keep_the_key_that_named_the_port(backend):
	var inputs = {"Source": [4], Vector2i(0, 1): 1}
	var out = ComputeServer.run(shader("copy"), inputs, null, backend).wait()
	equal(out, {Vector2i(0, 1): uints([4])})


func test_keys_name_parameters_too(backend):
	var out = ComputeServer.run(shader("add"), {totals = [1, 2], amount = 5}, null, backend).wait()
	equal(out, {totals = uints([6, 7])})


func test_parameters_do_not_linger_between_calls(backend):
	ComputeServer.run(shader("add"), {totals = 1, amount = 5}, null, backend)
	equal(ComputeServer.run(shader("add"), {totals = 1}, null, backend).wait().totals, uints([0]))


func test_a_resource_is_used_in_place_and_not_returned(backend):
	var numbers = make_buffer(floats([1, 2]))
	equal(
		await ComputeServer.run(shader("double"), {data = numbers}, null, backend).wait_async(), {}
	)
	equal(numbers.get_data(), floats([2, 4]))


func test_a_block_with_no_array_takes_and_gives_a_dictionary(backend):
	var inputs = {values = [1, 2, 3], summary = {total = 10}}
	var out = ComputeServer.run(shader("summary"), inputs, 3, backend).wait()
	equal(out, {summary = {total = 16, visits = 3, known_length = 3}})


func test_data_is_captured_by_the_call(backend):
	var data = floats([1, 2])
	var job = ComputeServer.run(shader("double"), {data = data}, null, backend)
	data[0] = 100
	equal(job.wait().data, floats([2, 4]))


func test_empty_data_gives_empty_data(backend):
	equal(
		ComputeServer.run(shader("double"), {data = []}, null, backend).wait(), {data = floats([])}
	)


func test_the_size_and_the_backend_are_optional():
	equal(ComputeServer.run(shader("double"), {data = [1]}).wait(), {data = floats([2])})


func test_bad_calls_are_refused():
	expect_error("double.glsl", "dta", "data")
	refused(ComputeServer.run(shader("double"), {dta = [1]}))
	expect_error("copy.glsl", "target")
	refused(ComputeServer.run(shader("copy"), {source = [1]}))
	expect_error("double.glsl", "data", "String")
	refused(ComputeServer.run(shader("double"), {data = "text"}))
	expect_error("double.glsl", "data", "-1")
	refused(ComputeServer.run(shader("double"), {data = -1}))
	expect_error("double.glsl", "data", str(1 << 33))
	refused(ComputeServer.run(shader("double"), {data = 1 << 33}))
	expect_error("backend", "99")
	refused(ComputeServer.run(shader("double"), {data = [1]}, null, 99))
	expect_error("shader")
	refused(ComputeServer.run(null, {}))
	expect_error("double.glsl", "Numbers", "twice")
	refused(ComputeServer.run(shader("double"), {data = [1], Numbers = [2]}))


func test_a_refused_call_leaves_its_buffers_untyped():
	var buffer = make_buffer(2)
	expect_error("amont")
	refused(ComputeServer.run(shader("add"), {totals = buffer, amont = 1}))
	equal(make_kernel("double").bind("data", buffer), OK)


func test_limits_and_statistics_are_numbers():
	equal(ComputeServer.has_device(), RenderingServer.get_rendering_device() != null)
	check(not ComputeServer.get_limits().is_empty())
	for key in ["live_rids", "gpu_bytes", "bytes_uploaded", "bytes_downloaded", "jobs_in_flight"]:
		check(stat(key) is int and stat(key) >= 0, key)
