extends RefCounted
## Finds the first place in which two values differ.

## The tolerance that asks for identical types and values.
const EXACT := -1.0
const LONGEST_SHOWN := 160
## How many parts, reachable by index, each compound type has.
const PART_COUNTS := {
	TYPE_VECTOR2: 2,
	TYPE_VECTOR2I: 2,
	TYPE_VECTOR3: 3,
	TYPE_VECTOR3I: 3,
	TYPE_VECTOR4: 4,
	TYPE_VECTOR4I: 4,
	TYPE_COLOR: 4,
	TYPE_QUATERNION: 4,
	TYPE_TRANSFORM2D: 3,
	TYPE_BASIS: 3,
	TYPE_PROJECTION: 4,
}


## Describes the first difference, or returns an empty string if there is none.
static func find(actual: Variant, expected: Variant, tolerance: float) -> String:
	var same_type := typeof(actual) == typeof(expected)
	if _is_array(actual) and _is_array(expected) and (same_type or tolerance != EXACT):
		return _in_arrays(actual, expected, tolerance)
	if same_type and actual is Dictionary:
		return _in_dictionaries(actual, expected, tolerance)
	if same_type and actual == expected:
		return ""
	if tolerance == EXACT:
		return "got %s, expected %s" % [_show(actual), _show(expected)]
	if _is_near(actual, expected, tolerance):
		return ""
	return "got %s, expected %s within %s" % [_show(actual), _show(expected), tolerance]


static func _in_arrays(actual: Variant, expected: Variant, tolerance: float) -> String:
	if actual.size() != expected.size():
		var details := [actual.size(), expected.size(), _show(actual)]
		return "got %d elements, expected %d: %s" % details
	if actual is not Array and typeof(actual) == typeof(expected) and actual == expected:
		return ""
	for index: int in actual.size():
		var found := find(actual[index], expected[index], tolerance)
		if found:
			return "[%d] %s" % [index, found]
	return ""


static func _in_dictionaries(actual: Dictionary, expected: Dictionary, tolerance: float) -> String:
	if actual.size() != expected.size() or not actual.has_all(expected.keys()):
		return "got keys %s, expected %s" % [_show(actual.keys()), _show(expected.keys())]
	for key: Variant in expected:
		var found := find(actual[key], expected[key], tolerance)
		if found:
			return "[%s] %s" % [var_to_str(key), found]
	return ""


static func _is_near(actual: Variant, expected: Variant, tolerance: float) -> bool:
	if (actual is float or actual is int) and (expected is float or expected is int):
		return actual == expected or absf(actual - expected) <= tolerance
	if typeof(actual) != typeof(expected):
		return false
	if actual is Transform3D:
		return _is_near(Projection(actual as Transform3D), Projection(expected), tolerance)
	for index: int in PART_COUNTS.get(typeof(actual), 0):
		if not _is_near(actual[index], expected[index], tolerance):
			return false
	return typeof(actual) in PART_COUNTS


static func _is_array(value: Variant) -> bool:
	return typeof(value) >= TYPE_ARRAY


static func _show(value: Variant) -> String:
	var text := str(value.slice(0, LONGEST_SHOWN) if _is_array(value) else value)
	if text.length() > LONGEST_SHOWN:
		text = text.left(LONGEST_SHOWN) + "..."
	return "%s (%s)" % [text, type_string(typeof(value))]
