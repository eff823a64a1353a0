//! Modules that were compiled against a released contract. Never rebuild them: add new ones.

use super::*;

#[test]
fn modules_built_against_0_1_0_give_the_answers_that_they_gave() {
    check("0.1.0", "0.1.0", &["cidr", "drain-order", "labels"]);
}

#[test]
fn modules_built_against_0_2_0_give_the_answers_that_they_gave() {
    check("0.2.0", "0.1.1", &["cidr", "drain-order", "labels", "node-health"]);
}

fn check(release: &str, contract: &str, hooks: &[&str]) {
    for hook in hooks {
        let [module, case] = ["wasm", "yaml"]
            .map(|kind| checkout().join(format!("tests/compat/{release}/{hook}.{kind}")));
        let (dir, module, case) = (Workdir::new(), module.display(), case.display());
        let inspected = dir.sh(&format!("nodeward plugin inspect '{module}' -o json")).json();
        assert_eq!((&inspected["hook"], &inspected["contract"]), (&json!(hook), &json!(contract)));
        let tested = dir.sh(&format!("nodeward plugin test '{module}' --cases '{case}'")).ok();
        assert_says(tested, &["1 passed"]);
    }
}
