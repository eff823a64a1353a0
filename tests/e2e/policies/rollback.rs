//! `nodeward rollback`.

use super::sources::{from, reading_files, too_large_for_a_config_map};
use super::*;

#[test]
fn a_rollback_outlasts_a_failover_and_ends_when_the_config_map_changes() {
    scenario(async |lab| {
        let leader = enforcing(lab, FLAGS).await;
        let rollback = |name| lab.nodeward(["rollback", name, "-o", "json"]);
        let first = swap(lab, giving(25), "Running").await;
        assert_says(
            rollback("mine").exits(1).stderr,
            &["policy mine was not rolled back", "before this one"],
        );
        assert_says(
            rollback("main").exits(1).stderr,
            &["there is no ConfigMap nodeward-system/main"],
        );

        let second = swap(lab, giving(26), "Running").await;
        let standby = enforcing(lab, FLAGS).await;
        standby.ready().await;
        let rolled = rollback("mine").json();
        assert_eq!((&rolled["from"], &rolled["to"]), (&second["running"], &first["running"]));
        assert_eq!(next_length(lab).await, 25);

        leader.stop().await;
        assert_eq!(next_length(lab).await, 25);
        // Neither a second rollback nor a sync of the same ConfigMap changes anything.
        assert_eq!(rollback("mine").json()["to"], first["running"]);
        let mut synced = giving(26);
        synced["metadata"]["annotations"] = json!({"synced": "today"});
        assert_error(&swap(lab, synced, "Refused").await, &["rolled back"]);
        assert_eq!(next_length(lab).await, 25);

        swap(lab, giving(27), "Running").await;
        // With no controller, the next one finds the rollback.
        standby.stop().await;
        assert_eq!(rollback("mine").json()["to"], first["running"]);
        let _controller = enforcing(lab, FLAGS).await;
        assert_eq!(next_length(lab).await, 25);
    });
}

#[test]
fn a_large_module_from_a_file_can_be_rolled_back_again_and_after_it_was_off() {
    scenario(async |lab| {
        let file = lab.plane.directory().join("policy.wasm");
        let source = from(&format!("file://{}", file.display()));
        let _controller = reading_files(lab).await;
        let save = |length| std::fs::write(&file, too_large_for_a_config_map(length)).unwrap();
        let rolls_back_from = async |length| {
            policy_status(lab, "mine", "runs", |it| it["phase"] == "Running").await;
            assert_eq!(next_length(lab).await, length);
            assert_says(lab.nodeward(["rollback", "mine"]).ok(), &["Rolled policy mine back"]);
            assert_eq!(next_length(lab).await, 25);
        };
        save(25);
        swap(lab, source.clone(), "Running").await;
        swap(lab, in_mode("off", source.clone()), "Off").await;
        let record = format!("{CONFIG_MAPS}/mine.cidr.last-good");
        until("that is stored", async || lab.api.get(&record).await["data"]["mode"] == "off").await;
        save(26);
        swap(lab, in_mode("enforce", source), "Running").await;
        rolls_back_from(26).await;
        save(27);
        rolls_back_from(27).await;
    });
}
