extends "differential.gd"
## Seeded programs with divergent control flow, against the device.

const PROGRAMS := 24
const VARIABLES := ["p.x", "p.y", "p.z", "p.w", "same.x", "same.y"]
const OPERATIONS := [
	"(%s + %s)",
	"(%s - %s)",
	"(%s * %s)",
	"(%s ^ %s)",
	"(%s >> (%s & 7))",
	"min(%s, %s)",
	"(%s / ((%s & 255) + 1))",
	"int(float(%s & 1023) * 0.25 + float(%s >> 20))",
	"(cells[%s & 7] + inputs[%s & 63])",
]

var _random := RandomNumberGenerator.new()
var _functions := 0


func test_random_programs_agree():
	for seed_value in PROGRAMS:
		_random.seed = seed_value
		var source := _program()
		var inputs := {
			inputs = random_words(4 * INVOCATIONS, seed_value), results = 4 * INVOCATIONS
		}
		var outputs := run_both(compile(source), inputs, INVOCATIONS)
		if not equal(outputs[1], outputs[0], "seed %d:\n%s" % [seed_value, source]):
			return


func _program() -> String:
	var source := PRELUDE % "int" + "ivec4 p; ivec2 same; int cells[8];\n"
	for function in 3:
		_functions = function
		source += "void f%d() {\n" % function
		for _n in 3:
			source += _statement(1 + function, 0)
		source += "}\n"
	return (
		source
		+ """void main() {
			uint i = gl_GlobalInvocationID.x;
			p = four(4 * i);
			same = four(0).xy;
			for (int n = 0; n < 8; n++) cells[n] = n;
			f2();
			p ^= same.xxyy;
			for (int n = 0; n < 4; n++) results[4 * i + n] = p[n] + cells[n] * 3 - cells[n + 4];
		}"""
	)


func _pick(options: Array):
	return options[_random.randi() % options.size()]


func _expression(depth: int, loops: int) -> String:
	var roll := _random.randi() % (10 if depth > 0 else 4)
	if roll == 0:
		return str(_random.randi() % 9)
	if roll == 1 and loops > 0:
		return "n%d" % (_random.randi() % loops)
	if roll < 4:
		return _pick(VARIABLES)
	var sides := [_expression(depth - 1, loops), _expression(depth - 1, loops)]
	if roll == 4:
		return "(%s ? %s : %s)" % ([_condition(depth - 1, loops)] + sides)
	return _pick(OPERATIONS) % sides


func _condition(depth: int, loops: int) -> String:
	var forms := ["(%s < %s)", "((%s & 1) == 0 && (%s & 2) == 0)", "((%s & 3) == 0 || %s < 0)"]
	return _pick(forms) % [_expression(depth, loops), _expression(depth, loops)]


func _block(depth: int, loops: int) -> String:
	var text := "{\n"
	for _n in 1 + _random.randi() % 2:
		text += _statement(depth, loops)
	if _random.randi() % 3 == 0:
		var jump: String = _pick(["break", "continue", "return"] if loops > 0 else ["return"])
		text += "if (%s) %s;\n" % [_condition(1, loops), jump]
	return text + "}\n"


func _statement(depth: int, loops: int) -> String:
	var value := _expression(2, loops)
	var text := "%s = %s;\n" % [_pick(VARIABLES), value]
	match _random.randi() % (9 if depth > 0 else 4):
		0:
			text = "cells[%s & 7] = %s;\n" % [_expression(1, loops), value]
		1 when _functions > 0:
			text = "f%d();\n" % (_random.randi() % _functions)
		4, 5:
			var sides := [_block(depth - 1, loops), _block(depth - 1, loops)]
			text = "if (%s) %s else %s" % ([_condition(1, loops)] + sides)
		6:
			text = "for (int N = 0; N < (%s & 3); N++) ".replace("N", "n%d" % loops) % value
			text += _block(depth - 1, loops + 1)
		7:
			text = "{ int N = 0; do %s while (++N < (%s & 3)); }\n".replace("N", "n%d" % loops)
			text %= [_block(depth - 1, loops + 1), value]
		8:
			var cases := [_block(depth - 1, loops), _block(depth - 1, loops), _block(0, loops)]
			text = (
				"switch (%s & 3) { case 0: %s case 2: %s break; default: %s }\n" % ([value] + cases)
			)
	return text
