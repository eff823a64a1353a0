module example.com/NAME

go 1.25

require nodeward.io/sdk v0.0.0

require go.bytecodealliance.org/pkg v0.2.3 // indirect

// `nodeward plugin build` writes both modules, so nothing is downloaded.
replace (
	go.bytecodealliance.org/pkg => ./.nodeward/runtime
	nodeward.io/sdk => ./.nodeward/sdk
)
