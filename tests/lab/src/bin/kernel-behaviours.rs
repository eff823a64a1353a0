//! Prints what this kernel does. It is for the guest, and changes the PF that it is given.

use anyhow::{Context, Result};
use nodeward_agent::Linux;
use nodeward_lab::kernel::behaviours::observe;

fn main() -> Result<()> {
    let address = std::env::args().nth(1).context("give the PCI address of an igb PF")?;
    print!("{}", observe(&Linux::new("/".as_ref())?, &address)?);
    Ok(())
}
