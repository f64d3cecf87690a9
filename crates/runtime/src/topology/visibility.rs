//! `ROCR_VISIBLE_DEVICES`.

/// The GPUs that `list` selects, in its order. An item is an index or the unique start of a UUID.
/// As in ROCr, the list ends at the first item that names nothing new.
pub(super) fn select(list: &str, uuids: &[String]) -> Vec<usize> {
    let find = |item: &str| {
        let item = item.trim().to_ascii_uppercase();
        if item.len() > "GPU-".len() && item.starts_with("GPU-") {
            let mut matches = (0..uuids.len()).filter(|&index| uuids[index].to_ascii_uppercase().starts_with(&item));
            matches.next().filter(|_| matches.next().is_none())
        } else {
            item.parse().ok().filter(|&index| index < uuids.len())
        }
    };
    let mut selected = Vec::new();
    for item in list.split(',') {
        match find(item) {
            Some(index) if !selected.contains(&index) => selected.push(index),
            _ => break,
        }
    }
    selected
}

#[cfg(test)]
mod tests {
    #[test]
    fn lists_select_and_reorder() {
        let uuids = ["GPU-aa01", "GPU-aa02", "GPU-bb03"].map(String::from);
        let cases: [(&str, &[usize]); 7] = [
            ("2, 0", &[2, 0]),
            ("", &[]),
            ("0,7,1", &[0]),
            ("1,1,2", &[1]),
            ("-1,0", &[]),
            ("GPU-B,gpu-aa02", &[2, 1]),
            ("GPU-aa", &[]),
        ];
        for (list, expected) in cases {
            assert_eq!(super::select(list, &uuids), expected, "{list}");
        }
    }
}
