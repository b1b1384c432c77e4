//! Embeddings, held in memory at one byte a dimension and compared one by one.

/// Of length 1, as the little-endian factor that its bytes are to be multiplied by, and then those.
pub(super) fn pack(vector: &[f32]) -> Vec<u8> {
    let length = vector.iter().map(|part| part * part).sum::<f32>().sqrt().max(f32::MIN_POSITIVE);
    let step = vector.iter().fold(f32::MIN_POSITIVE, |most, part| most.max(part.abs())) / 127.0;
    let parts = vector.iter().map(|part| ((part / step).round() as i8).cast_unsigned());
    (step / length).to_le_bytes().into_iter().chain(parts).collect()
}

/// Those of one segment of the index, in the order of its passages.
#[derive(Default)]
pub(super) struct Vectors {
    packed: Vec<u8>,
    /// Where each ends. A passage may have none.
    ends: Vec<usize>,
}

impl Vectors {
    pub fn push(&mut self, packed: &[u8]) {
        self.packed.extend(packed);
        self.ends.push(self.packed.len());
    }

    /// The cosine. `None` if the passage has no vector, or one of another model.
    pub fn similarity(&self, passage: usize, query: &[u8]) -> Option<f32> {
        let start = passage.checked_sub(1).map_or(0, |before| self.ends[before]);
        let (factor, parts) = self.packed[start..*self.ends.get(passage)?].split_first_chunk()?;
        let (query_factor, query_parts) =
            query.split_first_chunk().filter(|(_, query): &(_, &[u8])| query.len() == parts.len())?;
        let products = parts
            .iter()
            .zip(query_parts)
            .map(|(one, other)| i32::from(one.cast_signed()) * i32::from(other.cast_signed()));
        Some(products.sum::<i32>() as f32 * f32::from_le_bytes(*factor) * f32::from_le_bytes(*query_factor))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn packing_keeps_the_cosine() {
        let mut vectors = Vectors::default();
        [pack(&[3.0, 4.0]), Vec::new(), pack(&[-0.02, 0.0]), pack(&[0.0, 0.0]), pack(&[1.0])]
            .iter()
            .for_each(|packed| vectors.push(packed));
        let cosines = (0..5)
            .map(|passage| vectors.similarity(passage, &pack(&[9.0, 0.0])).map(|cosine| (cosine * 100.0).round()));
        assert_eq!(Vec::from_iter(cosines), [Some(60.0), None, Some(-100.0), Some(0.0), None]);
    }
}
