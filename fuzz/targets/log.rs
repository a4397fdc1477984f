//! The guard's decision log: as it is, and with its hashes put right so that the replay is reached.
#![no_main]

use tab_guard::{Record, hash_record, rewrite_log, verify};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let lines = || bytes.split(|byte| *byte == b'\n');
    if let Ok(report) = verify(bytes, &[]) {
        let most = lines().count() as u64;
        assert!(report.head.count <= most && report.fault.is_none_or(|fault| fault.line <= most));
    }

    let Ok(log) = rewrite_log(lines().filter_map(|line| serde_json::from_slice::<Record>(line).ok())) else { return };
    let report = verify(log.as_bytes(), &[]).unwrap();
    assert_eq!(report.allowed + report.asked + report.denied, report.head.decisions);
    // What passes has the hash that anybody's RFC 8785 gives, so the log's spelling cannot change the verdict.
    for line in log.lines().take(report.head.count as usize) {
        let record: Record = serde_json::from_str(line).unwrap();
        assert_eq!(hash_record(&serde_json::from_str(line).unwrap()).unwrap(), record.hash);
    }
    if report.fault.is_none() && !log.is_empty() {
        let (cut, edited) = (&log.as_bytes()[..bytes.len() % log.len()], log.replacen("\"at\":", "\"at\":1", 1));
        assert_eq!(verify(cut, &[]).unwrap().fault, None, "a crash can cut a log anywhere");
        assert!(verify(edited.as_bytes(), &[]).unwrap().fault.is_some());
    }
});
