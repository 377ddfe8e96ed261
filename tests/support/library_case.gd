class_name LibraryCase
extends ComputeCase
## Seeded inputs and short ways to make the library stages.

## Around an invocation's run, a workgroup, a tile and two tiles.
const LENGTHS := [0, 1, 2, 15, 16, 17, 127, 128, 129, 255, 257, 2047, 2048, 2049, 4096, 4097, 9001]

var random := RandomNumberGenerator.new()


func _init():
	random.seed = 5


func make_stage(type, backend, properties, parent = self):
	var stage = type.new()
	stage.name = "Stage"
	stage.backend = backend
	parent.add_child(stage, true)
	for property in properties:
		stage.set(property, properties[property])
	return stage


func make_counter(buffer, alive):
	buffer.counter = make_buffer(PackedInt64Array([alive]), self, "Counter")
	return buffer.counter


func integers(count, least, most):
	var numbers = PackedInt64Array()
	for _i in count:
		numbers.append(random.randi_range(0, 0x7FFFFFFF) * 0x10001 % (most - least + 1) + least)
	return numbers


func ints(count, least = -0x80000000, most = 0x7FFFFFFF):
	return PackedInt32Array(Array(integers(count, least, most)))


## Of any size, with duplicates, both zeros and both infinities.
func floats(count):
	var special = PackedInt32Array([0, -0x80000000, 0x7F800000, -0x800000, 1, 0x3F800000])
	special = special.to_byte_array().to_float32_array()
	var numbers = PackedFloat32Array()
	for _i in count:
		var plain = random.randfn() * pow(10.0, random.randi_range(-20, 20))
		numbers.append(special[random.randi() % special.size()] if random.randf() < 0.3 else plain)
	return numbers


## An array of the same kind, with the elements at these indices.
func picked(array, indices):
	var result = array.slice(0, 0)
	for index in indices:
		result.append(array[index])
	return result
