it("a later file sees what was exposed", function()
    assert.is_true(_G.exposed)
    _G.pairs, _G.type, _G.ngx = nil, nil, nil
    assert.same({ 1 }, { 1 })
end)
