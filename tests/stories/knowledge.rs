//! Searching a folder of documents.

use crate::support::documents::{docx, pdf, xlsx};
use crate::support::*;

fn plan(settings: &str) -> Plan {
    let plan = Story::plan().file("kb/refunds.md", "# Returns\n## Cards\nRefunds reach your card within five days.");
    plan.file("kb/shipping/parcels.txt", "Parcels leave at noon.")
        .tool("search", &format!("kind = 'knowledge'\nfolder = 'kb'\n{settings}"))
}

async fn search(story: &Story, query: &str) -> Value {
    story
        .result_of(&format!("{:x}", rand::random::<u32>()), calls("search", json!({ "query": query })))
        .await
        .parse()
        .unwrap()
}

async fn sources(story: &Story, query: &str) -> Vec<String> {
    items(&search(story, query).await["passages"]).iter().map(|passage| text(&passage["source"])).collect()
}

async fn index(story: &Story) -> Value {
    story.command(&["index", "--json"]).await.stdout.parse::<Value>().unwrap()["search"].take()
}

#[tokio::test]
async fn keyword_search_needs_no_set_up_and_names_its_sources() {
    let story = plan("")
        .file("kb/ja.md", "返品は三十日以内です。")
        .file("kb/fr.txt", "Le cafe\u{301} est ﬁ\u{ad}ni.")
        .file("kb/ko.txt", "꽃을 샀다")
        .start([])
        .await;
    assert_eq!(
        search(&story, "How long does a refund take?").await["passages"],
        json!([{ "source": "refunds.md", "section": "Returns › Cards", "text": "Refunds reach your card within five days." }])
    );
    for (query, source) in [
        ("返品できますか", "ja.md"),
        ("CAFÉ", "fr.txt"),
        ("꽃", "ko.txt"),
        ("fini", "fr.txt"),
        ("-parcel AND \"(words:*", "shipping/parcels.txt"),
    ] {
        assert_eq!(sources(&story, query).await, [source], "{query}");
    }
    for query in ["What is the weather?", "the ?"] {
        assert!(text(&search(&story, query).await["note"]).starts_with("Nothing was found."));
    }
    story.finish().await;
}

#[tokio::test]
async fn each_kind_of_file_is_read_and_one_that_cannot_be_is_named() {
    let cells = |texts: [&str; 2]| {
        format!("<row>{}</row>", texts.map(|text| format!("<c t='inlineStr'><is><t>{text}</t></is></c>")).concat())
    };
    let styled = [
        ("b", "Badger "),
        ("strike", "60"),
        ("strike w:val='0'", "10"),
        ("vertAlign w:val='superscript'", "6"),
        ("vanish", "Secret"),
    ];
    let run = |(style, text)| format!("<w:r><w:rPr><w:{style}/></w:rPr><w:t>{text}</w:t></w:r>");
    let files = [
        ("a.PDF", pdf("BT /F 12 Tf 72 700 Td (Aardvark) Tj ET")),
        ("b.docx", docx(&format!("<w:p>{}</w:p>", styled.map(run).concat()))),
        ("c.xlsx", xlsx(&(cells(["Animal", "Legs"]) + &cells(["Camel", "four"])))),
        ("d.csv", "\u{feff}Animal;Legs\r\nDuck;two\r\n".into()),
        ("e.html", "<script>Badger</script><p>Eel</p>".into()),
        ("broken.pdf", "%PDF-1.4 and no more".into()),
        ("scan.pdf", pdf("72 72 200 200 re f")),
        ("old.txt", b"Caf\xe9".into()),
        ("empty.md", Vec::new()),
        ("key.pem", "Secret".into()),
        (".env", "SECRET=Secret".into()),
        ("~$b.docx", "Secret".into()),
    ];
    let story = files
        .into_iter()
        .fold(plan(""), |plan, (name, bytes)| plan.file(&format!("kb/{name}"), bytes))
        .killable()
        .start([])
        .await;
    #[cfg(unix)]
    std::os::unix::fs::symlink(story.folder.path().join("config.toml"), story.folder.path().join("kb/link.txt"))
        .unwrap();
    let report = story.command(&["index"]).await;
    assert_eq!(report.status, 1);
    insta::assert_snapshot!(report.stdout.split_once('\n').unwrap().1, @r#"
    broken.pdf: it cannot be opened (invalid file header).
    empty.md: it has no text.
    key.pem: files of this kind are not read. Save it as Markdown, text, HTML, CSV, PDF, DOCX, XLSX, JPEG or PNG.
    link.txt: it links to a hidden file, or out of its own folder.
    old.txt: it is not UTF-8 text. Save it as that.
    scan.pdf: page 1 is a scan or has no readable text, and only a vision model can read it. Name one as `vision`.
    "#);
    for (query, found) in [
        ("aardvark", "a.PDF page 1 Aardvark"),
        ("badger", "b.docx  Badger ~~60~~10^6\nPay to DE02"),
        ("duck", "d.csv  Animal | Legs\nAnimal: Duck | Legs: two"),
        ("eel", "e.html  Eel"),
    ] {
        let passages = search(&story, query).await["passages"].take();
        assert_eq!(
            Vec::from_iter(
                items(&passages).iter().map(|one| ["source", "section", "text"].map(|key| text(&one[key])).join(" "))
            ),
            [found]
        );
    }
    assert_has(
        &search(&story, "camel").await.to_string(),
        r#""section":"Sheet Orders","text":"Animal | Legs\nAnimal: Camel | Legs: four""#,
    );
    assert_eq!(sources(&story, "secret token copy").await, [""; 0]);
    assert_has(&story.signed_in("admin").await.open("/attention").await, "broken.pdf: it cannot be opened");
    story.finish().await;
}

#[tokio::test]
async fn only_what_has_changed_is_read_again() {
    let ranker = Ranker::start().await;
    let mut story = plan("embeddings = 'ranker'").section(&ranker.model()).start([]).await;
    assert_eq!(sources(&story, "money back").await, ["refunds.md"]);
    ranker.embedded.take_all();
    let file = |story: &Story, name: &str| story.folder.path().join("kb").join(name);
    std::fs::write(file(&story, "refunds.md"), std::fs::read(file(&story, "refunds.md")).unwrap()).unwrap();
    std::fs::write(file(&story, "shipping/parcels.txt"), "Parcels leave at dawn.").unwrap();
    assert_eq!(index(&story).await, json!({ "files": 2, "passages": 2, "read": 1, "removed": 0, "problems": {} }));
    story.restart().await;
    assert_eq!(
        search(&story, "delivery").await["passages"],
        json!([{ "source": "shipping/parcels.txt", "text": "Parcels leave at dawn." }])
    );
    assert_eq!(ranker.embedded.take_all(), ["Parcels leave at dawn.", "delivery"]);

    std::fs::remove_file(file(&story, "refunds.md")).unwrap();
    story.pass(A_WHILE).await;
    eventually("it has gone", async || sources(&story, "refund money").await.is_empty().then_some(())).await;
    story.finish().await;
}

#[tokio::test]
async fn meaning_and_words_are_merged_then_reranked_and_a_model_that_is_down_only_makes_it_poorer() {
    let ranker = Ranker::start().await;
    ranker.set_down(true);
    let many: String = (0..40).map(|number| format!("# Weather {number}\nRain.\n")).collect();
    let mut story = plan("embeddings = 'ranker'").file("kb/many.md", many).section(&ranker.model()).start([]).await;
    let found = search(&story, "money at noon").await;
    assert_eq!((items(&found["passages"]).len(), &found["passages"][0]["source"]), (1, &json!("shipping/parcels.txt")));
    assert_has(&text(&found["note"]), "not its meaning");
    assert_has(
        &text(&index(&story).await["problems"]["refunds.md"]),
        "found by its words alone, because the model ranker failed: HTTP 503",
    );

    ranker.set_down(false);
    assert_eq!(index(&story).await["problems"], json!({}));
    assert_eq!(sources(&story, "money at noon").await, ["refunds.md", "shipping/parcels.txt"]);
    assert_eq!(sources(&story, "Who won?").await, [""; 0]);
    story.reconfigure("folder = 'kb'", "folder = 'kb'\nrerank = 'ranker'").await;
    assert_eq!(sources(&story, "money at noon").await, ["shipping/parcels.txt", "refunds.md"]);
    story.reconfigure("folder = 'kb'", "folder = 'kb'\nmin_relevance = 0.3").await;
    assert_eq!(sources(&story, "money at noon").await, ["shipping/parcels.txt"]);
    story.finish().await;
}

#[tokio::test]
async fn a_file_that_the_model_refuses_spoils_no_other_and_a_deleted_index_is_built_again() {
    let ranker = Ranker::start().await;
    let story = plan("embeddings = 'ranker'").file("kb/a.txt", "Too long").section(&ranker.model()).start([]).await;
    assert_eq!(sources(&story, "money").await, ["refunds.md"]);
    ranker.embedded.take_all();
    story.pass(A_WHILE).await;
    assert_eq!(Vec::from_iter(index(&story).await["problems"].as_object().unwrap().keys()), ["a.txt"]);
    ranker.embedded.assert_empty("a file was read again");

    std::fs::remove_dir_all(story.folder.path().join("data/knowledge")).unwrap();
    story.pass(A_WHILE).await;
    eventually("it is back", async || (sources(&story, "money").await == ["refunds.md"]).then_some(())).await;
    story.finish().await;
}

#[tokio::test]
async fn a_filter_keeps_each_client_to_its_own_folder() {
    let ranker = Ranker::start().await;
    let plan =
        plan("embeddings = 'ranker'\nwithin = ['shipping', 'tenants/{{ $context.tenant }}']").section(&ranker.model());
    let story = ["a", "ab", "a/b"]
        .into_iter()
        .fold(plan, |plan, name| plan.file(&format!("kb/tenants/{name}/terms.txt"), "Refunds are slow."))
        .file("kb/shipping/.env", "Refunds are secret.")
        .start([])
        .await;
    #[cfg(unix)]
    for (target, link) in [("../a", "tenants/ab/other"), (".env", "shipping/env.txt")] {
        std::os::unix::fs::symlink(target, story.folder.path().join("kb").join(link)).unwrap();
    }
    index(&story).await;
    let asks = async |context: Value| {
        story.model.will([calls("search", json!({ "query": "refund money parcel" })), says("Noted.")]);
        story
            .api("shop")
            .send_json(json!({ "session": context.to_string(), "text": "go", "context": context }))
            .await
            .ok();
        story.model.last_result()
    };
    let found: Value = asks(json!({ "tenant": "ab" })).await.parse().unwrap();
    let mut found = Vec::from_iter(items(&found["passages"]).iter().map(|passage| text(&passage["source"])));
    found.sort();
    assert_eq!(found, ["shipping/parcels.txt", "tenants/ab/terms.txt"]);
    assert_lacks(&asks(json!({ "tenant": ".." })).await, "Refunds");
    for context in [json!({}), json!({ "tenant": "" }), json!({ "tenant": "a/b" }), json!({ "tenant": ["a"] })] {
        assert_has(&asks(context).await, "INVALID");
    }
    story.finish().await;
}

#[tokio::test]
async fn scans_and_photos_are_read_once_by_a_vision_model_and_never_guessed_at() {
    let refusal = Turn::Fails(400, json!({ "error": { "message": "This model does not support image input." } }));
    let plan = plan("vision = 'main'").file("kb/scan.pdf", pdf("72 72 200 200 re f")).killable();
    let mut story = plan.start([says("Invoice 77")]).await;
    assert_eq!(index(&story).await["problems"], json!({}));
    assert_eq!(
        search(&story, "invoice").await["passages"],
        json!([{ "source": "scan.pdf", "section": "page 1", "text": "Invoice 77" }])
    );
    assert_has(&story.model.requests()[0].raw.to_string(), "data:image/png;base64,iVBOR");

    std::fs::write(story.folder.path().join("kb/sign.jpg"), jpeg("a sign")).unwrap();
    story.model.will([refusal]);
    assert_has(&text(&index(&story).await["problems"]["sign.jpg"]), "does not support image input");
    story.model.will([says("Closed on Sundays")]);
    assert_eq!(index(&story).await["read"], 1);
    story.restart().await;
    assert_eq!(sources(&story, "sunday").await, ["sign.jpg"]);
    story.finish().await;
}
