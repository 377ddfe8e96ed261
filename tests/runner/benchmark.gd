class_name Benchmark
extends TestCase
## The base of every file in [code]tests/benches[/code]. Each [code]bench_*[/code] method runs on a
## fresh node in the tree, and may use the assertions of [TestCase] to check what it measures.


func timeout_seconds() -> float:
	return 600.0


## The middle of an array of numbers, of any kind.
func median(values: Variant) -> float:
	var sorted := Array(values)
	sorted.sort()
	return (sorted[sorted.size() >> 1] + sorted[(sorted.size() - 1) >> 1]) / 2.0


func report(title: String, value: float, unit: String) -> void:
	_print_row(title, value, unit)


## Reports a ratio beside its target. [param relation] is "<=" or ">=".
func report_ratio(title: String, ratio: float, relation: String, target: float) -> void:
	if check(relation in ["<=", ">="], 'the relation must be "<=" or ">="'):
		var met := ratio <= target if relation == "<=" else ratio >= target
		var goal := "target %s %s" % [relation, target]
		_print_row(title, ratio, "x   %-16s %s" % [goal, "met" if met else "missed"])


func _print_row(title: String, value: float, suffix: String) -> void:
	check(is_finite(value), title + " is not a finite number")
	_Protocol.send("say", "  %-64s %12.3f %s" % [title, value, suffix])
