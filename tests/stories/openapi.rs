//! The operations of an OpenAPI document as tools.

use crate::support::*;

const DOCUMENT: &str = include_str!("../../examples/pets.yaml");

fn plan(settings: &str) -> Plan {
    let set =
        format!("kind = 'openapi'\nspec = 'pets.yaml'\nbase_url = '${{WORLD}}/shop/'\nreview = 'finance'\n{settings}");
    Story::plan().file("pets.yaml", DOCUMENT).tool("pets", &set)
}

#[tokio::test]
async fn a_get_runs_freely_with_each_value_encoded_as_the_document_says() {
    let story = plan("").start([]).await;
    assert_eq!(story.offered().await["pets_addPet"]["parameters"]["properties"]["mother"]["required"], json!(["name"]));
    let all = json!({ "owner": "a/b", "tag": ["x y", "&"], "ids": [1, 2], "born_after": "2030-01-31", "X-Trace": "t" });
    story.result_of("robin", calls("pets_listPets", all)).await;
    let request = story.shop.requests.next().await;
    assert_eq!(request.line, "GET /owners/a%2Fb/pets?tag=x+y&tag=%26&ids=1%2C2&born%5Bafter%5D=2030-01-31");
    assert_eq!(request.headers["x-trace"], "t");

    story.result_of("robin", calls("pets_listPets", json!({ "owner": "a", "ids": null }))).await;
    let request = story.shop.requests.next().await;
    assert_eq!((request.line.as_str(), request.headers.get("x-trace")), ("GET /owners/a/pets", None));
    for (arguments, fault) in [
        (json!({ "owner": ".." }), "cannot be empty, `.` or `..`"),
        (json!({ "owner": "a", "born_after": "soon" }), "`born_after` is not valid"),
        (json!({ "owner": "a", "Authorization": "b" }), "`Authorization` is not an argument"),
    ] {
        assert_has(&story.result_of("robin", calls("pets_listPets", arguments)).await, fault);
    }
    story.finish().await;
}

#[tokio::test]
async fn the_rest_is_reviewed_and_a_fixed_name_is_fixed_in_every_place() {
    let story = plan("with.owner = '{{ $user.external_id }}'").start([]).await;
    let schema = &story.offered().await["pets_addPet"]["parameters"];
    assert_eq!(Vec::from_iter(schema["properties"].as_object().unwrap().keys()), ["name", "kind", "price"]);
    assert_has(
        &story.result_of("robin", calls("pets_addPet", json!({ "name": "Tom", "kind": "cow" }))).await,
        r#"one of ["cat","dog"]"#,
    );

    let id = story.park(calls_raw("pets_addPet", r#"{"name":"Tom","price":10.10}"#)).await;
    assert_eq!(story.approval(&id).await["tool"]["fixed"], json!({ "owner": "robin" }));
    story.model.will([says("Added.")]);
    story.api("dana").decide(&id, "approve").await.ok();
    let request = story.shop.requests.next().await;
    assert_eq!(
        (&*request.line, &*request.body),
        ("POST /owners/robin/pets", r#"{"name":"Tom","owner":"robin","price":10.10}"#)
    );

    story
        .approved_result_of("robin", calls("pets_patch_pets_name", json!({ "name": "Tom", "body_name": "Tim & co" })))
        .await;
    let request = story.shop.requests.next().await;
    assert_eq!((&*request.line, &*request.body), ("PATCH /pets/Tom", "name=Tim+%26+co"));
    story.finish().await;
}

#[tokio::test]
async fn json_and_a_windows_file_give_the_same_tools_and_a_changed_operation_cancels_its_approval() {
    let mut story = plan("exclude = ['patch*']\ntools.listPets = { review = 'finance', description = 'Find pets.' }")
        .start([])
        .await;
    let (offered, id) = (story.offered().await, story.park(calls("pets_listPets", json!({ "owner": "a" }))).await);
    assert_eq!(Vec::from_iter(offered.keys()), ["pets_listPets", "pets_addPet", "find_order", "refund"]);
    assert_eq!(
        [&offered["pets_listPets"]["description"], &offered["pets_addPet"]["description"]],
        ["Find pets.", "A tool.\nAdd a pet."]
    );
    assert_has(
        &story.command(&["check"]).await.stdout,
        "Warning: tools.pets: addPhoto is left out, because its body is multipart/form-data.",
    );

    let as_json = serde_json::to_string(&yaml_serde::from_str::<yaml_serde::Value>(DOCUMENT).unwrap()).unwrap();
    for saved in [format!("\u{feff}{as_json}"), format!("\u{feff}{}", DOCUMENT.replace('\n', "\r\n"))] {
        std::fs::write(story.folder.path().join("pets.yaml"), saved).unwrap();
        story.restart().await;
        assert_eq!((story.offered().await, &story.approval(&id).await["state"]), (offered.clone(), &json!("pending")));
    }
    std::fs::write(story.folder.path().join("pets.yaml"), DOCUMENT.replace("/owners/", "/keepers/")).unwrap();
    story.model.will([says("Cancelled.")]);
    story.restart().await;
    eventually("it is cancelled", async || (story.approval(&id).await["state"] == "cancelled").then_some(())).await;
    story.finish().await;
}

#[tokio::test]
async fn what_cannot_be_sent_as_it_is_described_is_left_out_and_the_rest_is_sent_exactly() {
    let document = "openapi: 3.1.0
paths:
  /far: { $ref: far.yaml }
  /pets:
    get:
      operationId: list
      parameters:
        - { in: header, name: Host }
        - { in: header, name: X-Key }
        - { in: query, name: filter, style: deepObject, schema: { properties: { owner: {} } } }
        - in: query
          name: ids
          explode: false
          schema:
            type: [array, 'null']
            maximum: 18446744073709552000
    put: { operationId: replace, requestBody: { content: { application/json: { schema: { allOf: [{ $ref: pet.yaml }] } } } } }
    post: { operationId: add, requestBody: { content: { application/json: { schema: { oneOf: [{ properties: { owner: {} } }] } } } } }
    patch:
      operationId: assign
      requestBody: { content: { application/json: { schema: { required: [to], properties: { to: { anyOf: [{ type: string }, { type: 'null' }] } } } } } }";
    let plan = plan("with.owner = 'me'\ncredential = 'key'").file("pets.yaml", document);
    let story = plan.section("[credentials.key]\nkind = 'header'\nname = 'X-Key'\nvalue = 'sesame'").start([]).await;
    let warnings = story.command(&["check"]).await.stdout;
    for left_out in ["/far is left out", "replace is left out", "add is left out, because `owner` is inside its `body`"]
    {
        assert_has(&warnings, left_out);
    }
    assert_eq!(story.offered().await["pets_list"]["parameters"]["properties"].as_object().unwrap().len(), 1);
    story.result_of("robin", calls("pets_list", json!({ "ids": [1, 2] }))).await;
    assert_eq!(story.shop.requests.next().await.line, "GET /pets?filter%5Bowner%5D=me&ids=1%2C2");
    story.approved_result_of("robin", calls("pets_assign", json!({ "to": null }))).await;
    assert_eq!(story.shop.requests.next().await.body, r#"{"to":null}"#);
    story.finish().await;
}

#[tokio::test]
async fn a_mistake_in_a_set_is_named_once() {
    let mut mistakes = Vec::new();
    for settings in [
        "include = ['listPet']",
        "include = ['addPhoto']",
        "with.ownr = 'a'",
        "inclde = []",
        "tools.addPet.revew = 'a'",
        "credential = 'shop'",
        "tools.addPet.review = 'legal'",
        "rules = [{ when = '$tool.parameters.prise > 1', then = 'deny' }]",
        "with.owner = '${secret:STORY_SHOP_KEY}'",
    ] {
        mistakes.push(plan(settings).mistakes().await);
    }
    mistakes.push(plan("").edit("base_url = '${WORLD}/shop/'", "").mistakes().await);
    mistakes.push(plan("").edit("review = 'finance'", "").mistakes().await);
    mistakes.push(plan("").edit("'openapi'", "'open-api'").mistakes().await);
    for document in ["swagger: '2.0'", "openapi: [", "{\"openapi\": "] {
        mistakes.push(plan("").file("pets.yaml", document).mistakes().await);
    }
    insta::assert_snapshot!(mistakes.join("\n"), @r#"
    tools.pets.include: `listPet` matches nothing. Did you mean `listPets`?
    tools.pets.include: addPhoto cannot be a tool, because its body is multipart/form-data.
    tools.pets.with: there is no argument `ownr`. Did you mean `owner`?
    tools.pets.inclde: unknown key. Did you mean `include`?
    tools.pets.tools.addPet.revew: unknown key. Did you mean `review`?
    tools.pets.credential: there is no credential `shop`. None is defined yet.
    tools.pets.tools.addPet.review: there is no review `legal`. Use one of: finance, none.
    tools.pets.rules: there is no argument `prise`. Did you mean `price`?
    tools.pets.with: `owner` cannot be a secret, because the card shows what it is part of.
    tools.pets.spec: the document names no server with a whole address. Add `base_url`.
    tools.pets: this tool writes, so it needs a review. Set `review = "NAME"`, or add [reviews.default]. If it only reads, set `effect = "read"`; to let it write unreviewed, `review = "none"`.
    tools.pets.kind: unknown value `open-api`. Did you mean `openapi`?
    tools.pets.spec: this is Swagger 2. Convert it to OpenAPI 3, with swagger2openapi for one.
    tools.pets.spec: this is not valid YAML: did not find expected node content at line 2 column 1, while parsing a flow node.
    tools.pets.spec: this is not valid JSON: EOF while parsing a value at line 1 column 12.
    "#);
}
