@tool
extends RefCounted
## Compares two results: integers exactly, and floats as closely as two GPUs agree.

## A step of an 8-bit channel, which two devices may round differently, and a little more.
const TOLERANCE := 0.005


## Where they first differ, and how. Empty if they agree.
static func find(found: Variant, expected: Variant) -> String:
	if typeof(found) == typeof(expected) and found == expected:
		return ""
	if found is float and expected is float:
		if absf(found - expected) <= TOLERANCE * maxf(absf(expected) / 10.0, 1.0):
			return ""
	var ours := _parts(found)
	var theirs := _parts(expected)
	if ours.size() != theirs.size():
		return " has %d items, and %d on the CPU" % [ours.size(), theirs.size()]
	for index: int in ours.size():
		var difference := find(ours[index], theirs[index])
		if difference:
			return "[%d]%s" % [index, difference]
	return "" if ours else " is %s, and %s on the CPU" % [found, expected]


static func _parts(value: Variant) -> Array:
	if value is Vector2 or value is Vector3 or value is Vector4:
		var length := 2 if value is Vector2 else 3 if value is Vector3 else 4
		return range(length).map(func(axis: int) -> float: return value[axis])
	if value is Dictionary:
		return value.values()
	if value is Image:
		var image: Image = value.duplicate()
		image.convert(Image.FORMAT_RGBAF)
		return Array(image.get_data().to_float32_array())
	if value is Mesh and value.get_surface_count() > 0:
		return Array(value.surface_get_arrays(0)[Mesh.ARRAY_VERTEX])
	# The arrays are the last of the types.
	return Array(value) if typeof(value) >= TYPE_ARRAY else []
