extends RefCounted
## A kernel with one buffer, written by hand on RenderingDevice: the baseline.

var rd: RenderingDevice
var buffer: RID
var shader: RID
var pipeline: RID
var uniform_set: RID
var push := PackedByteArray()


func _init(device: RenderingDevice, file: RDShaderFile, bytes: int) -> void:
	rd = device
	shader = rd.shader_create_from_spirv(file.get_spirv())
	pipeline = rd.compute_pipeline_create(shader)
	buffer = rd.storage_buffer_create(bytes)
	rd.buffer_clear(buffer, 0, bytes)
	var uniform := RDUniform.new()
	uniform.uniform_type = RenderingDevice.UNIFORM_TYPE_STORAGE_BUFFER
	uniform.add_id(buffer)
	uniform_set = rd.uniform_set_create([uniform], shader, 0)
	push.resize(16)


## Dispatches [param times] times, each with another first push constant.
func dispatch(times: int, groups: int, first_value: int) -> void:
	var device := rd
	var bytes := push
	for i: int in times:
		bytes.encode_u32(0, first_value + i)
		var list := device.compute_list_begin()
		device.compute_list_bind_compute_pipeline(list, pipeline)
		device.compute_list_bind_uniform_set(list, uniform_set, 0)
		device.compute_list_set_push_constant(list, bytes, 16)
		device.compute_list_dispatch(list, groups, 1, 1)
		device.compute_list_end()


func release() -> void:
	rd.free_rid(buffer)
	rd.free_rid(shader)
