//! Downloads the programs that are named, unless they are in the cache, and prints their paths.

fn main() -> anyhow::Result<()> {
    for name in std::env::args().skip(1) {
        println!("{}", nodeward_lab::assets::program(&name)?.display());
    }
    Ok(())
}
