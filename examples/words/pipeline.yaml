# Finds the commonest words in some texts. Try: omega-pipeline make, then edit a text, or add --top 3.
version: 1

params:
  top: { type: number, default: 5, description: How many words to show }

targets:
  commonest:
    description: The commonest words of all the texts
    needs: [count]
    env: { TOP: "${{ params.top }}" }
    outputs: [out/commonest.txt]
    run: |
      awk '{ total[$2] += $1 } END { for (word in total) print total[word], word }' out/*.count |
        sort -k1,1nr -k2 | sed -n "1,${TOP}p" | tee out/commonest.txt

  count:
    description: Each word of one text, with its count
    for: { name: [tide, wind] }
    inputs: ["texts/${{ name }}.txt"]
    outputs: ["out/${{ name }}.count"]
    run: tr -cs '[:alpha:]' '\n' <"texts/$name.txt" | tr '[:upper:]' '[:lower:]' | sort | uniq -c >"out/$name.count"

  share:
    description: Copy the result to your home directory
    needs: [commonest]
    outward: share
    run: cp out/commonest.txt ~/commonest.txt
