extends RefCounted
## The lines through which the runner reports to [code]cargo xtask[/code], which gives the verdicts.
##
## [codeblock lang=text]
## @@begin SECONDS NAME   a test starts, and has this long
## @@expected LINE        this test declared this line of the log
## @@unchecked            this test declares messages, which this engine cannot match
## @@fail TEXT            this test has failed
## @@skip REASON          this test does not apply
## @@end                  this test is over
## @@say TEXT             show this at once
## @@done                 every test has run
## [/codeblock]


static func send(word: String, text: String = "") -> void:
	for line: String in text.split("\n"):
		print("@@%s %s" % [word, line])
