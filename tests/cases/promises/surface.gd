extends RefCounted
## The classes' public surface, a line for each member.


static func describe() -> Array:
	var lines := []
	for type in ClassDB.get_class_list():
		if (
			type.begins_with("Compute")
			and ClassDB.class_get_api_type(type) == ClassDB.API_EXTENSION
		):
			lines.append("%s extends %s" % [type, ClassDB.get_parent_class(type)])
			lines += _members(type).map(func(member): return "%s.%s" % [type, member])
	lines.sort()
	return lines


# Each argument has its own line, so that a later release can add one with a default.
static func _members(type) -> Array:
	var lines := []
	for constant in ClassDB.class_get_integer_constant_list(type, true):
		lines.append("%s = %d" % [constant, ClassDB.class_get_integer_constant(type, constant)])
	var sample = ClassDB.instantiate(type) if type not in ["ComputeJob", "ComputeServer"] else null
	for property in ClassDB.class_get_property_list(type, true):
		var is_heading = property.usage & (PROPERTY_USAGE_GROUP | PROPERTY_USAGE_SUBGROUP)
		if not is_heading and not property.name.begins_with("_"):
			var default = " = " + var_to_str(sample.get(property.name)) if sample else ""
			lines.append(_typed(property) + default)
	if sample is Node:
		sample.free()
	for each in ClassDB.class_get_signal_list(type, true):
		lines.append("%s signals (%s)" % [each.name, ", ".join(each.args.map(_typed))])
	for method in ClassDB.class_get_method_list(type, true):
		if method.name.begins_with("_"):
			continue
		var required = method.args.size() - method.default_args.size()
		var arguments = ", ".join(method.args.slice(0, required).map(_typed))
		var kind = " static" if method.flags & METHOD_FLAG_STATIC else ""
		lines.append("%s(%s)%s -> %s" % [method.name, arguments, kind, _type(method.return)])
		for index in range(required, method.args.size()):
			var default = var_to_str(method.default_args[index - required])
			lines.append(
				"%s[%d] %s = %s" % [method.name, index, _typed(method.args[index]), default]
			)
	return lines


static func _typed(value) -> String:
	return "%s: %s" % [value.name, _type(value)]


static func _type(value) -> String:
	if value.type == TYPE_NIL:
		return "Variant" if value.usage & PROPERTY_USAGE_NIL_IS_VARIANT else "void"
	# An enum whose name ends in a dot only guides completion; to a script it is an int.
	var is_named = value.class_name and not value.class_name.ends_with(".")
	return value.class_name if is_named else type_string(value.type)
