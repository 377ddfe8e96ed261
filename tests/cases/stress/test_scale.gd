extends CoreCase
## Far more data, nodes and jobs than a game has.

const MEGABYTE := 1 << 20


func configurations():
	return ["forward", "headless"]


func timeout_seconds():
	return 240.0


func pattern(megabytes):
	var bytes = Crypto.new().generate_random_bytes(1024)
	while bytes.size() < megabytes * MEGABYTE:
		bytes.append_array(bytes.duplicate())
	# The engine's staging blocks must all differ, or swapped ones would go unnoticed.
	for block in bytes.size() / 4096:
		bytes.encode_u32(block * 4096, block)
	return bytes


func test_512_megabytes_come_back_intact(backend):
	var bytes = pattern(512)
	var before = [stat("bytes_uploaded"), stat("bytes_downloaded")]
	var reads = []
	# Vulkan promises a shader no more than 128 MiB of one buffer.
	var part = 128 * MEGABYTE
	for index in 4:
		var totals = make_buffer()
		var adder = make_adder(backend, totals, 0)
		totals.write_bytes(bytes.slice(index * part, (index + 1) * part))
		adder.dispatch(64)
		reads.append(totals.read_bytes())
		totals.free()
	for index in 4:
		var read = await reads.pop_front().wait_async()
		check(read == bytes.slice(index * part, (index + 1) * part), "part %d" % index)
	equal(
		[stat("bytes_uploaded") - before[0], stat("bytes_downloaded") - before[1]],
		[4 * part, 4 * part]
	)


func test_512_megabytes_in_one_buffer():
	if not ComputeServer.has_device():
		skip("there is no device")
		return
	var bytes = pattern(512)
	var buffer = make_buffer()
	buffer.write_bytes(bytes)
	buffer.get_rid()
	buffer.mark_gpu_modified()
	var before = stat("bytes_downloaded")
	check(await buffer.read_bytes().wait_async() == bytes)
	equal(stat("bytes_downloaded") - before, bytes.size())


func test_1000_pipelines_run_side_by_side(backend):
	var pipelines = []
	var runs = []
	for index in 1000:
		var pipeline = make_pipeline(backend)
		make_buffer([0], pipeline, "Totals")
		make_adder(0, null, index, pipeline)
		pipeline.run_mode = ComputePipeline.RUN_PROCESS
		pipelines.append(pipeline)
		runs.append(record(pipeline.completed))
	await until(func(): return runs.all(func(heard): return heard.size() >= 5))
	for pipeline in pipelines:
		pipeline.run_mode = ComputePipeline.RUN_MANUAL
	var reads = pipelines.map(func(pipeline): return pipeline.get_node("Totals").read())
	await until(func(): return stat("jobs_in_flight") == 0)
	await frames(2)
	for index in 1000:
		equal(reads[index].result, uints([index * runs[index].size()]))


func test_a_flood_of_jobs_is_refused_and_leaves_no_harm():
	var endless = make_kernel("cpu/endless", ComputeServer.BACKEND_CPU)
	endless.bind(Vector2i.ZERO, make_buffer(1))
	var blocker = endless.dispatch()
	tree_exiting.connect(blocker.cancel)
	var totals = make_buffer([0])
	var adder = make_adder(ComputeServer.BACKEND_CPU, totals)
	var limit = ComputeServer.get_limits().max_jobs
	var accepted = 0
	var before = memory("VmRSS")
	expect_error("Add", limit, "limit")
	while accepted <= limit and adder.dispatch().error != ERR_BUSY:
		accepted += 1
	equal(stat("jobs_in_flight"), limit)
	var each = (memory("VmRSS") - before) / limit
	check(each < 4096, "%d bytes for each job" % each)
	blocker.cancel()
	equal(totals.get_data(), uints([accepted]))


func test_a_flood_of_bytes_is_refused():
	var blocker = start_long_job()
	var totals = make_buffer(16 * MEGABYTE)
	var adder = make_adder(ComputeServer.BACKEND_BACKGROUND, totals)
	adder.dispatch(1)
	var reads = []
	expect_error("Data", ComputeServer.get_limits().max_queued_bytes, "limit")
	while reads.size() < 100 and (reads.is_empty() or reads[-1].error == OK):
		reads.append(totals.read_bytes(4))
	equal(reads[-1].error, ERR_BUSY)
	check(reads.size() > 30, "only %d reads of 64 MiB were taken" % reads.size())
	for job in reads + [blocker]:
		job.cancel()
	equal(await totals.read(0, 2).wait_async(), uints([1, 0]))


func test_more_than_a_resource_can_hold_is_refused(backend):
	var totals = make_buffer([5])
	var adder = make_adder(backend, totals)
	expect_error("Data", ComputeServer.get_limits().max_buffer_bytes)
	totals.count = 1 << 30
	var volume = add(ComputeTexture.new())
	volume.type = ComputeTexture.TYPE_3D
	expect_error("ComputeTexture", "2048")
	volume.size = Vector3i(2048, 2048, 2048)
	equal(volume.size, Vector3i(256, 256, 1))
	adder.dispatch()
	equal(totals.get_data(), uints([6]))


# A GPU cannot be made to run out here: lavapipe grants memory that it lacks, and then crashes.
func test_more_than_the_system_can_give_fails_the_job():
	if not can_limit_memory():
		return
	var totals = make_buffer([5])
	var adder = make_adder(ComputeServer.BACKEND_CPU, totals)
	adder.dispatch().wait()
	var huge = make_buffer(500 * MEGABYTE, self, "Huge")
	adder.bind("totals", huge)
	leave_room(1024 * MEGABYTE)
	expect_error("Huge", "could not give")
	var written = huge.write([1])
	expect_error("Add", "Huge", "could not give")
	var job = adder.dispatch(1)
	await job.wait_async()
	equal(await huge.read(0, 2).wait_async(), uints([0, 0]))
	huge.count = 3
	adder.dispatch()
	equal(huge.get_data(), uints([1, 1, 1]))
	leave_room(0)
	equal([written, job.error], [ERR_OUT_OF_MEMORY, ERR_OUT_OF_MEMORY])
