fn main() -> anyhow::Result<()> {
    ["plugins/nfd", "plugins/ranges", "plugins/spread"]
        .into_iter()
        .try_for_each(nodeward_plugin_builder::embed)
}
