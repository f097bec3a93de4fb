//! A model on loopback that makes scripted tool calls, in the four dialects that the agents speak.

use serde_json::{Value, json};
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

pub const LAST_WORDS: &str = "THAT-IS-ALL";

/// Makes a tool's name and arguments from the results so far.
pub type Step = Box<dyn Fn(&[String]) -> (&'static str, Value) + Send + Sync>;

pub struct Model {
    pub url: String,
    results: Arc<Mutex<Vec<String>>>,
}

/// What the tools gave back, as a request tells it.
fn results_in(value: &Value, results: &mut Vec<String>) {
    let result = match (value["type"].as_str(), value["role"].as_str()) {
        (Some("tool_result"), _) | (_, Some("tool")) => value.get("content"),
        (Some("function_call_output"), _) => value.get("output"),
        _ => value.get("functionResponse"),
    };
    match (result, value) {
        (Some(result), _) => results.push(result.as_str().map_or_else(|| result.to_string(), String::from)),
        (_, Value::Array(items)) => items.iter().for_each(|item| results_in(item, results)),
        (_, Value::Object(fields)) => fields.values().for_each(|field| results_in(field, results)),
        _ => {}
    }
}

type Call<'a> = Option<(&'a str, Value)>;

fn anthropic(id: &str, call: Call) -> Vec<Value> {
    let (block, delta, reason) = match call {
        Some((name, input)) => (
            json!({ "type": "tool_use", "id": id, "name": name, "input": {} }),
            json!({ "type": "input_json_delta", "partial_json": input.to_string() }),
            "tool_use",
        ),
        None => {
            (json!({ "type": "text", "text": "" }), json!({ "type": "text_delta", "text": LAST_WORDS }), "end_turn")
        }
    };
    let usage = json!({ "input_tokens": 1, "output_tokens": 1 });
    let message =
        json!({ "id": id, "type": "message", "role": "assistant", "model": "m", "content": [], "usage": usage });
    vec![
        json!({ "type": "message_start", "message": message }),
        json!({ "type": "content_block_start", "index": 0, "content_block": block }),
        json!({ "type": "content_block_delta", "index": 0, "delta": delta }),
        json!({ "type": "content_block_stop", "index": 0 }),
        json!({ "type": "message_delta", "delta": { "stop_reason": reason }, "usage": usage }),
        json!({ "type": "message_stop" }),
    ]
}

fn responses(id: &str, call: Call) -> Vec<Value> {
    let item = match call {
        Some((name, input)) => {
            json!({ "type": "function_call", "call_id": id, "name": name, "arguments": input.to_string() })
        }
        None => {
            json!({ "type": "message", "role": "assistant", "content": [{ "type": "output_text", "text": LAST_WORDS }] })
        }
    };
    vec![
        json!({ "type": "response.created", "response": { "id": id } }),
        json!({ "type": "response.output_item.done", "item": item }),
        json!({ "type": "response.completed", "response": { "id": id } }),
    ]
}

fn chat(id: &str, call: Call) -> Vec<Value> {
    let (delta, reason) = match call {
        Some((name, input)) => {
            let function = json!({ "name": name, "arguments": input.to_string() });
            (
                json!({ "tool_calls": [{ "index": 0, "id": id, "type": "function", "function": function }] }),
                "tool_calls",
            )
        }
        None => (json!({ "content": LAST_WORDS }), "stop"),
    };
    vec![json!({ "id": id, "choices": [{ "index": 0, "delta": delta, "finish_reason": reason }] })]
}

fn gemini(call: Call) -> Vec<Value> {
    let part = call.map_or(
        json!({ "text": LAST_WORDS }),
        |(name, args)| json!({ "functionCall": { "name": name, "args": args } }),
    );
    vec![json!({ "candidates": [{ "content": { "role": "model", "parts": [part] }, "finishReason": "STOP" }] })]
}

fn serve(mut stream: &TcpStream, steps: &[Step], seen: &Mutex<Vec<String>>) -> Option<()> {
    let mut reader = BufReader::new(stream);
    let head: Vec<_> = reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let length = head.iter().find_map(|line| line.to_lowercase().strip_prefix("content-length:")?.trim().parse().ok());
    let request: Value = serde_json::from_reader(reader.take(length.unwrap_or(0))).unwrap_or_default();

    let mut results = Vec::new();
    results_in(&request, &mut results);
    // Requests for a title or a summary offer no tools.
    let has_tools = request["tools"].as_array().is_some_and(|tools| !tools.is_empty());
    let call = steps.get(results.len()).filter(|_| has_tools).map(|step| step(&results));
    let id = format!("call_{}", results.len());
    if has_tools {
        *seen.lock().unwrap() = results;
    }
    let events = match head.first()?.split([' ', '?']).nth(1)? {
        "/v1/messages" => anthropic(&id, call),
        "/v1/responses" => responses(&id, call),
        "/v1/chat/completions" => chat(&id, call),
        path if path.ends_with(":streamGenerateContent") => gemini(call),
        _ => return stream.write_all(b"HTTP/1.1 404 Not Found\r\ncontent-length: 0\r\nconnection: close\r\n\r\n").ok(),
    };
    let event = |event: &Value| {
        let name = event["type"].as_str().map(|name| format!("event: {name}\n")).unwrap_or_default();
        format!("{name}data: {event}\n\n")
    };
    let body: String = events.iter().map(event).collect();
    let head = "HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\nconnection: close";
    write!(stream, "{head}\r\ncontent-length: {}\r\n\r\n{body}", body.len()).ok()
}

impl Model {
    pub fn start(steps: Vec<Step>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let model = Self { url: format!("http://{}", listener.local_addr().unwrap()), results: Arc::default() };
        let shared = Arc::new((steps, model.results.clone()));
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let shared = shared.clone();
                std::thread::spawn(move || serve(&stream, &shared.0, &shared.1));
            }
        });
        model
    }

    /// One for each step that has been answered.
    pub fn results(&self) -> Vec<String> {
        self.results.lock().unwrap().clone()
    }
}
