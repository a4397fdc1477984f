//! `routes.md`, from the OpenAPI document.

use serde_json::{Value, json};

/// Who may call a route, as a heading and a sentence.
const CALLERS: [(&str, &str); 7] = [
    ("Anybody", ""),
    ("Readers", "Anybody, if the books are published. Otherwise an operator or, under `{tab}`, that tab or its keys."),
    ("A tab or a key", ""),
    ("A tab, a key or an operator", ""),
    ("Any operator", ""),
    ("The roles `approve` and `admin`", ""),
    ("The role `admin`", ""),
];

/// A place in [`CALLERS`].
fn callers(operation: &Value) -> usize {
    let Some(ways) = operation["security"].as_array() else { return 0 };
    let takes = |token| ways.iter().any(|way| way.get(token).is_some());
    match (takes("tabToken"), takes("adminToken"), operation["x-role"].as_str()) {
        _ if ways.contains(&json!({})) => 1,
        (true, false, _) => 2,
        (true, true, _) => 3,
        (false, true, Some("read")) => 4,
        (false, true, Some("approve")) => 5,
        (false, true, Some("admin")) => 6,
        _ => panic!("nobody may call {operation}"),
    }
}

fn first_sentence(text: &Value) -> String {
    let text = text.as_str().unwrap().replace('\n', " ");
    text.split(". ").next().unwrap().trim_end_matches('.').to_owned()
}

pub fn page() -> String {
    let api = serde_json::to_value(tab_gateway::http::description()).unwrap();
    let mut lists = CALLERS.map(|_| String::new());
    for (path, methods) in api["paths"].as_object().unwrap() {
        for (method, operation) in methods.as_object().unwrap() {
            let (method, summary) = (method.to_uppercase(), first_sentence(&operation["summary"]));
            lists[callers(operation)] += &format!("- `{method} {path}`: {summary}\n");
        }
    }
    let mut page = format!(
        "# Routes\n\n`tab openapi` and `GET /openapi.json` give every parameter and field.\n\n{}\n",
        api["info"]["description"].as_str().unwrap().split_once("\n\n").unwrap().1
    );
    for ((heading, sentence), list) in CALLERS.iter().zip(lists) {
        page += &format!("\n## {heading}\n\n{}", format!("{sentence}\n\n{list}").trim_start());
    }
    page += "\n## Errors\n\nAn error is `{\"error\": SENTENCE, \"code\": CODE}`.\n\n";
    for error in api["components"]["schemas"]["ErrorCode"]["x-codes"].as_array().unwrap() {
        let [code, meaning] = ["code", "meaning"].map(|key| error[key].as_str().unwrap());
        page += &format!("- {} `{code}`: {meaning}\n", error["status"]);
    }
    page
}
