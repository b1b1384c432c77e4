//! Finding and exporting approvals.

use crate::support::*;

/// The orders on a page, in its order.
async fn orders(person: &mut Visitor, address: &str) -> String {
    Vec::from_iter(
        person.reads(address).await.split("order_id: ").skip(1).map(|rest| between(rest, "", ",").to_owned()),
    )
    .join(" ")
}

#[tokio::test]
async fn approvals_are_found_by_state_tool_agent_person_date_and_words() {
    let tool = "kind = 'http'\nmethod = 'POST'\nurl = '${WORLD}/shop/notes'\nreview = 'finance'\n\
                body = { order_id = \"{{ $fromAI('order_id') }}\", text = \"{{ $fromAI('text') }}\" }";
    let story = Story::plan().tool("note_down", tool).start([]).await;
    let first = approval_of(&story.attempt("kim", refunds("A-1")).await);
    story.reject(&first, "no").await;
    let edited = approval_of(&story.attempt("robin", refunds("B-2")).await);
    story.model.will([says("Done.")]);
    story.api("lee").edit(&edited, json!({ "order_id": "B-22" })).await.ok();
    story.shop.requests.next().await;
    story.attempt("robin", calls("note_down", json!({ "order_id": "C-3", "text": "Żółta lampa, 返品希望" }))).await;

    let (mut admin, today) = (story.signed_in("admin").await, story.clock.now().strftime("%F"));
    for (query, found) in [
        ("q=&state=&tool=&agent=&person=&since=&until=", "C-3 B-22 A-1"),
        ("state=rejected", "A-1"),
        ("tool=refund", "B-22 A-1"),
        ("tool=refund&state=pending", ""),
        ("agent=support&person=robin", "C-3 B-22"),
        ("agent=other", ""),
        ("person=shop:kim", "A-1"),
        ("person=lee", "B-22"),
        ("q=a-1", "A-1"),
        ("q=22", "B-22"),
        ("q=49.50&tool=Refund&agent=Support&person=Lee", "B-22"),
        ("q=49.51", ""),
        ("q=B-2", "B-22"),
        ("q=LAMPA+żółta", "C-3"),
        ("q=返品", "C-3"),
        ("q=note_down+robin", "C-3"),
        ("q=lampa+kim", ""),
        ("q=%00'%25", ""),
        (&format!("since={today}"), "C-3 B-22 A-1"),
        ("until=2020-01-01", ""),
        ("since=2999-01-01", ""),
    ] {
        assert_eq!(orders(&mut admin, &format!("/approvals?{query}")).await, found, "{query}");
    }
    assert_eq!(admin.get(&format!("/approvals?q={first}")).await.header("location"), format!("/approvals/{first}"));
    assert_has(&admin.get("/approvals?since=soon").await.body, "is neither a day");
    assert_eq!(orders(&mut story.signed_in("sam").await, "/approvals?tool=refund").await, "");
    story.finish().await;
}

#[tokio::test]
async fn a_search_that_has_looked_through_a_stretch_in_vain_offers_to_go_on() {
    let story = Story::plan().start([]).await;
    story.park_refund().await;
    // Each word is in thousands of later approvals, and never with the other.
    let fill = "WITH RECURSIVE numbers (n) AS (SELECT 100000 UNION ALL SELECT n + 1 FROM numbers WHERE n < 106000)
                INSERT INTO terms SELECT CASE n % 2 WHEN 0 THEN '1042' ELSE '49' END, 'apr_0f' || n || '000000000000000000000000' FROM numbers";
    story.database.texts(fill).await;
    let mut admin = story.signed_in("admin").await;
    let page = admin.open("/approvals?q=1042+49").await;
    assert_has(&page, "Look further back");
    assert_lacks(&page, "order_id: 1042");
    let further = between(&page, r#"class="button" href=""#, "\"").replace("&amp;", "&");
    assert_eq!(orders(&mut admin, &further).await, "1042");
    assert_has(&admin.open("/approvals/export?q=1042+49").await, "1042");
    story.finish().await;
}

#[tokio::test]
async fn pages_follow_each_other_and_an_export_has_them_all_as_text() {
    let story = Story::plan().set("agents.support", "limits = 'none'").start([]).await;
    for number in 0..52 {
        story.attempt("robin", refunds(&number.to_string())).await;
    }
    story.reject(&story.park(refunds("x;=1+1")).await, "Say \"no\"").await;
    let mut dana = story.signed_in("dana").await;
    let older =
        between(&dana.open("/approvals?state=pending").await, r#"class="button" href=""#, "\"").replace("&amp;", "&");
    assert_eq!(orders(&mut dana, &older).await, "1 0");

    let csv = dana.open("/approvals/export").await;
    let rows = Vec::from_iter(csv::Reader::from_reader(csv.as_bytes()).into_records().map(Result::unwrap));
    assert_eq!((rows.len(), &rows[0][3], &rows[0][12]), (53, "rejected", "dana: reject (Say \"no\")"));
    assert_has(&rows[0][7], "x;'=1+1");
    let lines = dana.open("/approvals/export?state=rejected&format=jsonl").await;
    assert_eq!(lines.parse::<Value>().unwrap()["tool"]["parameters"]["order_id"], "x;=1+1");
    story.finish().await;
}
