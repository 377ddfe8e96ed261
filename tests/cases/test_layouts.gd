extends CoreCase
## Random structs under each layout rule. The kernel names every component, so that the compiler's
## offsets are checked against ours: once on the way in, and once on the way out.

const SEEDS = 6
const SHAPES = {
	"float": [1, 0],
	"int": [1, 0],
	"uint": [1, 0],
	"vec2": [2, 0],
	"vec3": [3, 0],
	"vec4": [4, 0],
	"ivec2": [2, 0],
	"uvec3": [3, 0],
	"ivec4": [4, 0],
	"mat3x2": [3, 2],
	"mat3": [3, 3],
	"mat4": [4, 4],
}
const ZEROS = {
	"vec2": Vector2(),
	"vec3": Vector3(),
	"vec4": Vector4(),
	"ivec2": Vector2i(),
	"uvec3": Vector3i(),
	"ivec4": Vector4i(),
	"mat3x2": Transform2D(),
	"mat3": Basis(),
	"mat4": Projection(),
}
const SOURCE = """#version 450
layout(local_size_x = 1) in;
{structs}
layout(set = 0, binding = 0, {rule}) readonly buffer Given { Item given[]; };
layout(set = 0, binding = 1, {rule}) writeonly buffer Rebuilt { Item rebuilt[]; };
layout(set = 0, binding = 2, std430) writeonly buffer Echo { float echo[]; };
layout(set = 1, binding = 0, std140) uniform Settings { Item setting; };
void main() {
{body}
}
"""

var random := RandomNumberGenerator.new()
var structs := {}


func declare_struct(struct_name, depth):
	var members = []
	for index in random.randi_range(1, 4):
		var type = SHAPES.keys()[random.randi() % SHAPES.size()]
		if depth > 0 and random.randf() < 0.3:
			type = declare_struct("%s_%d" % [struct_name, index], depth - 1)
		members.append(
			{name = "m%d" % index, type = type, length = [0, 0, 0, 2, 3][random.randi() % 5]}
		)
	structs[struct_name] = members
	return struct_name


## Makes a value whose components count upwards, and appends the GLSL name of each to [param paths].
func make_value(type, length, path, paths):
	if length > 0:
		return range(length).map(func(i): return make_value(type, 0, "%s[%d]" % [path, i], paths))
	if type in structs:
		var fields = {}
		for member in structs[type]:
			fields[member.name] = make_value(
				member.type, member.length, path + "." + member.name, paths
			)
		return fields
	if type not in ZEROS:
		paths.append(path)
		return paths.size()
	var value = ZEROS[type]
	for column in SHAPES[type][0]:
		for row in SHAPES[type][1]:
			paths.append("%s[%d][%d]" % [path, column, row])
			value[column][row] = paths.size()
		if SHAPES[type][1] == 0:
			paths.append("%s[%d]" % [path, column])
			value[column] = paths.size()
	return value


func declarations():
	var text = ""
	for struct_name in structs:
		text += "struct %s {\n" % struct_name
		for member in structs[struct_name]:
			text += (
				"%s %s%s;\n"
				% [member.type, member.name, "[%d]" % member.length if member.length else ""]
			)
		text += "};\n"
	return text


func check_layout(rule, backend):
	structs = {}
	declare_struct("Item", 2)
	var paths = []
	var items = make_value("Item", 2, "given", paths)
	var body = ""
	for index in paths.size():
		body += "%s = %d;\n" % [paths[index].replace("given", "rebuilt"), index + 1]
	var setting = make_value("Item", 0, "setting", paths)
	for index in paths.size():
		body += "echo[%d] = float(%s);\n" % [index, paths[index]]
	var source = SOURCE.format({structs = declarations(), rule = rule, body = body})
	var inputs = {given = items, rebuilt = 2, echo = paths.size(), setting = setting}
	var out = ComputeServer.run(ComputeServer.compile(source), inputs, 1, backend).wait()
	near(out.echo, range(1, paths.size() + 1), 0.0, declarations())
	near(out.rebuilt, items, 0.0, declarations())


func test_fields_land_where_the_shader_looks(backend):
	for index in SEEDS:
		random.seed = index + 100 * backend
		check_layout("std430", backend)
		check_layout("std140", backend)
