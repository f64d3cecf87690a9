//! What the parser and the verifier refuse.

use wavelift_ir::Function;

fn complaint(text: &str) -> String {
    match text.parse::<Function>() {
        Ok(function) => function.verify().expect_err(text).to_string(),
        Err(error) => error.to_string(),
    }
}

#[test]
fn faults_are_named() {
    let cases = [
        ("x = Int.Plus 1, 2", "line 1: `Int.Plus`"),
        ("\nx = Int.Add y, 2", "line 2: `y` is not defined"),
        ("jump nowhere", "there is no block `nowhere`"),
        ("x = Low Kernarg\nx = High Kernarg", "`x` is defined twice"),
        ("x = Int.Add 1, 2L", "cannot take [B32, B64]"),
        ("x = Select", "cannot take []"),
        ("Store.Constant.4.false true, Kernarg, 0", "cannot take"),
        ("t = Load.Local.4.false true, 0\nx = Extract.1 t", "the tuple is too short"),
        ("a:\nc = Compare.Eq LaneId, 0\nbranch c, b, d\nb:\nd:", "must be uniform"),
        ("a:\nbranch true, b, c\nb:\nx = Low Kernarg\njump c\nc:\ny = Bits.Not x", "does not dominate it"),
        ("a:\nbranch true, b, c\nb:\njump c\nc:\nx = Phi a 1", "the block has 2 predecessors"),
        ("x = AnyNear LaneLive\ny = Bits.Not x", "only branches use an AnyNear"),
        ("a:\njump a", "the entry has predecessors"),
    ];
    for (text, expected) in cases {
        assert!(complaint(text).contains(expected), "{text}\ngives: {}", complaint(text));
    }
}
